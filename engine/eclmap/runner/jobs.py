"""The functions that run on workers: a channel's pilot, its model fits and its checks."""

from dataclasses import dataclass, field

from eclmap import __version__
from eclmap.checks import run_data_checks, run_model_checks, run_summary_checks
from eclmap.checks.context import CheckContext
from eclmap.checks.residuals import Residuals
from eclmap.errors import InputError
from eclmap.fitting.model_fit import build_failed_fit, fit_model
from eclmap.fitting.pilot import WhiteLightPrior
from eclmap.fitting.prepare import run_pilot
from eclmap.fitting.problem import ChannelProblem
from eclmap.fitting.records import CheckResult, ModelFit, NuisanceSummary
from eclmap.models.basis import Basis
from eclmap.models.maps.base import MapModel
from eclmap.models.maps.eigenmaps import get_eigenmap_part
from eclmap.models.maps.smooth import SMOOTH
from eclmap.observation.observation import Observation
from eclmap.store.views import QueryResult
from eclmap.study.schema import FitSettings, Study


@dataclass(frozen=True)
class PilotJobResult:
    """The result of a channel's first job. A channel that cannot be fitted has only a `skip_reason`."""

    fits: list[ModelFit]
    problem: ChannelProblem | None = None
    nuisance_summary: NuisanceSummary | None = None
    check_results: dict[str, CheckResult] = field(default_factory=dict)
    skip_reason: str | None = None


def run_pilot_job(
    caller_version: str,
    study: Study,
    observation: Observation,
    channel: int,
    white_light_prior: WhiteLightPrior | None,
    basis: Basis | None,
    models: list[MapModel],
) -> PilotJobResult:
    """Run the pilot and the data checks on a single-channel `observation`, then fit `models`."""
    _require_version(caller_version)
    try:
        pilot = run_pilot(study, observation, channel, white_light_prior, basis)
        check_results = run_data_checks(
            Residuals.from_problem(pilot.problem, pilot.basis, observation, study.orbit)
        )
        check_results |= run_summary_checks(pilot.summary)
    except InputError as error:
        return PilotJobResult([], skip_reason=str(error))
    except Exception as error:
        return PilotJobResult([build_failed_fit(channel, SMOOTH, error)])
    if basis is None:
        basis = pilot.basis.with_eigenmaps(
            max((get_eigenmap_part(model).lmax for model in models), default=0)
        )
    fits = [pilot.fit, *run_model_job(caller_version, pilot.problem, basis, study.fit, models)]
    return PilotJobResult(fits, pilot.problem, pilot.summary, check_results)


def run_model_job(
    caller_version: str, problem: ChannelProblem, basis: Basis, settings: FitSettings, models: list[MapModel]
) -> list[ModelFit]:
    """Fit `models` to a channel's linear `problem`."""
    _require_version(caller_version)
    return [fit_model(problem, basis, settings, model) for model in models]


def run_check_job(context: CheckContext) -> tuple[dict[str, CheckResult], QueryResult]:
    """Return the model checks of a channel whose grid is stored, and its missing rows of `gaps`."""
    return run_model_checks(context), context.store.read_table(context.selection, "_new_gaps")


def _require_version(caller_version: str) -> None:
    if caller_version != __version__:
        raise InputError(
            f"A worker has eclmap {__version__} and this machine {caller_version}. Install the same on both."
        )
