"""``python -m nuosc_dnn`` is the ``nuosc`` command."""

from nuosc_dnn.cli.main import script

if __name__ == "__main__":
    script()
