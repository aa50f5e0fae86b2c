from .core.errors import InputError as InputError
from .core.errors import NuoscWarning as NuoscWarning
from .experiment.model import Experiment as Experiment
from .experiment.rates import rates as rates
from .oscillation.parameters import Parameters as Parameters
from .oscillation.probabilities import probabilities as probabilities
