"""The responses that ship with nuosc-dnn. They use its public API alone, as any other plugin would."""
