"""The config: a YAML file that describes a study, and how it is checked. Its paths are relative to the file."""

import glob
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from nuosc_dnn.core.errors import InputError, invalid, unknown_name
from nuosc_dnn.core.yaml_file import lower_keys, read_yaml
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.experiment.exposure import Stage
from nuosc_dnn.experiment.near_detector import DEFAULT_FLOOR
from nuosc_dnn.experiment.systematics import Systematic
from nuosc_dnn.oscillation.earth import PRODUCTION_HEIGHT

BUILT_IN, ATMOSPHERIC = "dune", "atmospheric"


def _listed(value: Any) -> Any:
    """Let a single value stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def _keyed(key: str) -> BeforeValidator:
    """Let a bare name stand for the mapping ``{key: name}``."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


def _known_version(version: int) -> int:
    if version != 1:
        raise ValueError(f"version {version} needs a newer nuosc-dnn; this one reads version 1")
    return version


Texts = Annotated[list[str], BeforeValidator(_listed)]
Systematics = Annotated[list[Annotated[Systematic, BeforeValidator(lower_keys)]], BeforeValidator(_listed)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _ConfigSection(BaseModel):
    """A part of the config. Its keys may be in any letter case, and a misspelt one gets a suggestion."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, settings: Any) -> Any:
        if not isinstance(settings, dict):
            return settings
        if cls.model_config["extra"] == "allow":
            named = {str(key): value for key, value in settings.items()}  # YAML reads a key `true` as a boolean
            return {key.lower() if key.lower() in cls.model_fields else key: value for key, value in named.items()}
        settings = lower_keys(settings)
        for key in settings:
            if key not in cls.model_fields:
                raise unknown_name("key", key, cls.model_fields)
        # A key with nothing after it is what remains when its entries are commented out.
        return {key: value for key, value in settings.items() if value is not None}


class Atmospheric(_ConfigSection):
    """An atmospheric experiment. Built-in tables are used for any file that is not given."""

    flux: str | None = None
    earth: str | None = None
    cross_sections: str | None = None
    neutral_current_cross_sections: str | None = None
    exposure: Positive = 400.0  # kt·yr
    true_energies: tuple[Positive, Positive] = (0.2, 20.0)  # GeV
    production_height: Positive = PRODUCTION_HEIGHT  # km


class ExperimentChoice(_ConfigSection):
    """One experiment of the config: an AEDL file with changes to it, or an atmospheric experiment."""

    file: str
    atmospheric: Atmospheric | None = None
    variables: dict[str, float | list[float]] = {}
    search_path: Texts = []
    exposure: Positive | None = None  # what the file's own exposure is, in kt·MW·yr
    exposure_scale: Positive = 1.0
    antineutrino_fraction: float | None = None
    distance: Positive | None = None  # km
    density: float | None = None  # g/cm³
    systematics: Systematics = []

    @model_validator(mode="before")
    @classmethod
    def _either_kind(cls, settings: Any) -> Any:
        if not isinstance(settings, dict):
            return settings
        named = {str(key).lower(): value for key, value in settings.items()}
        is_named = str(named.get("file")).lower() == ATMOSPHERIC
        if not is_named and (ATMOSPHERIC not in named or (named.get("file") and named[ATMOSPHERIC] is None)):
            return settings
        if named.get("file") and not is_named:
            raise ValueError("an experiment is either a file or atmospheric. To fit both, list two experiments")
        if named.get("exposure"):
            raise ValueError("give the exposure in kt·yr under the key atmospheric")
        return named | {"file": ATMOSPHERIC, ATMOSPHERIC: named.get(ATMOSPHERIC) or {}}


class TabulatedPrior(_ConfigSection):
    """A file for ``PriorTable.read``, and another one for the inverted ordering."""

    quantities: str | list[str]
    file: str
    inverted: str | None = None


class NearDetectorChoice(_ConfigSection):
    """The near detector. If no definition is given, it is a small copy of the far detector."""

    definition: Annotated[ExperimentChoice | None, _keyed("file")] = None
    floor: float = DEFAULT_FLOOR


class ResponseChoice(_ConfigSection):
    """One response of the config. Every key other than these two is an option of its plugin."""

    model_config = ConfigDict(extra="allow")

    plugin: str
    channels: Texts = []


class Config(_ConfigSection):
    """The whole config. The manual's reference explains each key."""

    format_version: Annotated[int, AfterValidator(_known_version)] = 1
    experiment: Annotated[
        list[Annotated[ExperimentChoice, _keyed("file")]], BeforeValidator(_listed), Field(min_length=1)
    ] = [ExperimentChoice(file=BUILT_IN)]
    shared_systematics: bool | Texts = False
    exposure_scale: Positive = 1.0
    distance: Positive | None = None  # of the far detector, in km
    density: float | None = None  # g/cm³
    physics: str | None = None
    engines: dict[str, str] = {}  # the model that each $oscillation_engine stands for
    chi_functions: dict[str, str] = {}  # the built-in χ² function that replaces each custom one
    truth: Annotated[dict[str, Any], _keyed("preset")] = {}
    priors: Annotated[dict[str, Any], BeforeValidator(lower_keys)] = {}
    prior_tables: Annotated[list[TabulatedPrior], BeforeValidator(_listed)] = []
    free: Texts = []
    bounds: Annotated[dict[str, list[float | str]], BeforeValidator(lower_keys)] = {}
    ordering: str | None = None
    octant: str | None = None
    systematics: Systematics = []
    data: dict[str, list[float]] = {}
    run_plan: list[Annotated[Stage, BeforeValidator(lower_keys)]] = []
    events: Texts = []
    flux: str | None = None  # the events are reweighted to it
    original_flux: str | None = None
    detector: Annotated[Detector | None, BeforeValidator(lower_keys)] = None
    seed: int = Field(0, ge=0)
    other_generators: Annotated[list[Texts], BeforeValidator(_listed)] = []
    known_response: bool = False
    near_detector: Annotated[NearDetectorChoice | None, _keyed("definition")] = None
    baseline: str | None = None
    scan: dict[str, Annotated[list[float], BeforeValidator(_listed)]] = {}
    responses: dict[str, Annotated[ResponseChoice, _keyed("plugin")]] = {}


def read_config(path: Path) -> Config:
    settings = lower_keys(read_yaml(path))
    if isinstance(name := settings.get("detector"), str) and (path.parent / name).is_file():
        settings["detector"] = Detector.load(path.parent / name)
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        raise InputError(str(invalid(str(path), error)).replace("experiment.0.", "experiment.")) from None


def located(value: Any, folder: Path, is_path: bool = False) -> Any:
    """Make the paths in a plugin's option absolute, as seen from ``folder``.

    A text counts as a path if ``is_path`` is set, or if it names a file that exists.
    """
    if isinstance(value, list):
        return [located(each, folder, is_path) for each in value]
    if isinstance(value, dict):
        return {key: located(each, folder, is_path) for key, each in value.items()}
    if not isinstance(value, str) or not (is_path or "." in value or "/" in value):
        return value
    name = Path(value).expanduser()
    pattern = str(Path(glob.escape(str(folder))) / name)
    if not glob.has_magic(value):
        return str(folder / name) if is_path or glob.glob(pattern) else value  # noqa: PTH207
    return pattern if is_path or glob.glob(pattern, recursive=True) else value  # noqa: PTH207 (Path.glob takes no absolute pattern)
