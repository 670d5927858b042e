"""The largest inputs that featmill takes. Anything past one is refused before it is expanded."""

FILE_BYTES = 2 << 30  # a file that is read whole, and what a zip member or a gzip expands to
EXPANSION = 200  # of a zip member that is read whole, once it passes 256 MiB
STREAMED_BYTES = 16 << 30  # a recording's file, which is read in blocks
RECORDING_SECONDS = 6 * 3600
WHOLE_RECORDING_SECONDS = 20 * 60  # for featurizers that need the whole signal at once
ROW_BYTES = 1 << 30  # of one row's frames
LEAST_SAMPLE_RATE, SAMPLE_RATE = 1000, 768_000
FFT_SIZE = 65_536
FILTERS = 512
IMAGE_PIXELS = 120_000_000
RESIZED_SIDE = 1_000_000
COLUMNS = 100_000
