"""The limits past which a definition is refused, so that a faulty file cannot use up the time or the memory."""

FILE_BYTES = 64_000_000
TOTAL_BYTES = 256_000_000
FILE_READS = 5_000
INCLUDE_DEPTH = 10  # as in GLoBES
TOKENS = 500_000  # a list or matrix of plain numbers counts once
LIST_LENGTH = 10_000
COUNTED_BINS = 500  # by $bins or $sampling_points, as in GLoBES
LISTED_BINS = 2_000  # by $binsize or $sampling_stepsize
LAYERS = 10_000
NAMES = 2_000
CHANNELS = 20_000  # over all detectors, the inherited ones too
DETECTORS = 300  # as in GLoBES
MATRIX_ENTRIES = 50_000_000  # over all smearing matrices
