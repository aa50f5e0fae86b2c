"""The ``nuosc`` command: parse, call one function, print."""
