"""The current format. These fields are stored: to change one, raise `VERSION` and add a migration.

JSON has no NaN and no infinity, so null stands for a number that is absent.
"""

from typing import Any

from msgspec import Struct, field

VERSION = 3
MODEL_FORMAT = "dwkmeans model"

Number = float | None
Vector = list[Number]
Matrix = list[Vector]


class ColumnRecord(Struct, omit_defaults=True):
    name: str
    kind: str
    role: str
    reason: str | None = None
    fence: tuple[Number, Number] = (None, None)
    cap: tuple[Number, Number] = (None, None)
    log: tuple[float, float] | None = None  # the origin and the unit
    scale: tuple[float, float, Number] = (0, 0, 0)  # the mean, the standard and the mean absolute deviation
    levels: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    cells: str = "plain"
    vector: tuple[str, int] | None = None


class SchemaRecord(Struct):
    columns: list[ColumnRecord]
    named: bool
    missing_codes: list[str]  # as text, since one may be infinite
    in_table_order: bool
    missing_words: tuple[str, ...] = ()
    shared: str | None = None
    is_directional: bool = False


class FeaturesRecord(Struct):
    weights: Vector
    importances: Vector
    explained: Vector
    selected: list[bool]
    ranking: list[int]
    means: Vector
    deviations: Vector
    missing_shares: Vector
    outlier_shares: Vector


class EvidenceRecord(Struct):
    start: str
    agreement: Number
    structure: str
    separation: Number
    clusters_apart: int | None
    close_ks: list[int]
    are_round: bool = True


class ProfilesRecord(Struct):
    """Each matrix has a row for each cluster, one for the unlabelled rows, and one for the whole table."""

    means: Matrix
    level_shares: Matrix
    columns: list[int]
    present: Matrix
    deviations: Matrix
    quartiles: list[Matrix]
    has_exact_quartiles: bool


class RuleRecord(Struct):
    conditions: list[tuple[int, str, float, tuple[int, ...]]]  # the feature, the comparison, the limit, the levels
    precision: Number
    recall: Number


class NormsRecord(Struct):
    spread: float
    farthest: Vector
    ranges: Matrix
    variances: Vector


class ImageRecord(Struct):
    dims: tuple[str, str]
    shape: tuple[int, int]
    labels: list[list[int]]


class ChangesRecord(Struct):
    earlier_shares: Vector
    earlier_centers: Matrix
    kept_share: float


class MapRecord(Struct):
    columns: list[int]
    axes: Matrix
    extent: Matrix
    bins: int
    cells: Matrix
    spots: Matrix


class ShapesRecord(Struct):
    priors: Vector
    variances: Matrix
    bundles: list[tuple[list[int], list[Matrix]]]  # the features, and their correlations in each cluster


class ModelRecord(Struct):
    format: str
    format_version: int
    schema: SchemaRecord
    centers: Matrix  # each feature, and then the share of each level of each category
    factors: Vector
    features: FeaturesRecord
    duplicates: list[list[int]]
    sizes: Vector
    unlabelled: float
    weighted: bool
    n_rows: int
    history: Matrix
    converged: bool
    n_passes: int
    k_scores: list[tuple[int, float]]
    evidence: EvidenceRecord
    profiles: ProfilesRecord
    rules: list[RuleRecord]
    norms: NormsRecord
    map: MapRecord
    settings: dict[str, Any]  # by the names of the estimator's parameters
    versions: dict[str, str]
    shapes: ShapesRecord | None = None
    image: ImageRecord | None = None
    changes: ChangesRecord | None = None
    table_options: dict[str, Any] = field(
        default_factory=dict
    )  # by the names of the parameters of `open_table`, and `sample_weight`


class JobRecord(Struct):
    format_version: int
    identity: dict[str, Any]
    seed: int
    size: dict[str, int]


class WeightsRecord(Struct):
    weights: Vector
    factors: Vector
    importances: Vector


class StartRecord(Struct):
    schema: SchemaRecord
    remote_rows: list[int]
    centers: Matrix
    weights: WeightsRecord
    shares: Vector
    steps: Vector
    duplicates: list[list[int]]
    evidence: EvidenceRecord
    k_scores: list[tuple[int, float]]
    shapes: ShapesRecord | None
    passes: int


#: The arrays in a checkpoint's `survey.npz`. Beside them, `dictionaries` has the bytes of a JSON object.
SURVEY_ARRAYS = ("n_rows", "missing", "records", "holders", "extremes", "sample", "sample_weights")
#: For sparse rows, `sample` has the cells beside the matrix, and these arrays come too.
SPARSE_ARRAYS = ("data", "indices", "indptr", "places", "moments")
#: The arrays in `state.npz`, with `move` and `history`. Each is named after its part, as in `stats.sums`.
STATE_ARRAYS = {
    "weights": ("weights", "factors", "importances"),
    "stats": ("centers", "sizes", "present", "sums", "squares", "absolutes", "owners"),
}
