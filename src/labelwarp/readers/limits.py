"""The sizes past which input is refused, before it can exhaust time or memory."""

from labelwarp.errors import require_at_most

TAXONOMY_BYTES = 64 * 2**20
TEXT_BYTES = 256 * 2**20  # also what a workbook may unpack to
TABLE_CELLS = 20_000_000
TABLE_COLUMNS = 25_000  # room for a column a class
DOCUMENT_VALUES = 2_000_000  # of a YAML file, with its aliases expanded
IMAGES = 1_000_000
LABELS = 1000  # of a model with several an image
CLASSES = 20_000
FEATURE_WIDTH = 16_384  # the warp holds a few matrices of width × width
ONNX_WEIGHTS = 480_000_000  # in float32, under the 2 GB of a protobuf message


def require_few_images(count: int) -> None:
    require_at_most(count, IMAGES, "images", "Give a sample of them.")
