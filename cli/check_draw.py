"""`colonycount check draw`."""

import importlib.util
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..core.errors import VectorError
from ..core.events import Caution
from ..core.results import schema
from ..core.results.schema import Goal
from . import check_options, options
from .check_learn import learn_guides
from .console import Console
from .estimates import update_quietly

if TYPE_CHECKING:
    from ..core.check.effort import Effort
    from ..core.checking import Check
    from ..core.planning import Plan, Planner

_PREVIEW_PLOTS = (50, 100, 200, 400)
_PLOTS = click.IntRange(1, 5000)


class _Percent(click.FloatRange):
    """A number that may be typed as ±5%."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number: Any = str(value).strip("±% ")
        return super().convert(number, param, ctx)


@dataclass(frozen=True)
class _Request:
    """What is to be drawn. At most one of `plots`, `add` and `goal` is given."""

    unit: str | None
    plots: int | None
    add: int | None
    goal: Goal | None
    sweep: bool | None


@click.command()
@check_options.counts
@check_options.unit
@click.option(
    "--precision",
    type=_Percent(0.5, 50),
    callback=check_options.a_number,
    metavar="5%",
    help="The 95% interval to reach. Repeat the command after each round, until it says to stop.",
)
@click.option("--each-survey", is_flag=True, help="The precision is for each survey of a season.")
@click.option("--zone", "zones", type=int, multiple=True, help="The precision is for this zone. May be repeated.")
@click.option("--plots", type=_PLOTS, help=f"Or: the plots of a first round.  [default: {schema.DEFAULT_PLOTS}]")
@click.option("--add", type=_PLOTS, help="Or: so many more plots, keeping those that there are.")
@click.option("--second", type=_PLOTS, help="Or: so many of the counted plots, for a second observer.")
@click.option(
    "--sweep/--no-sweep",
    default=None,
    help="Look over all the bare ground, in large views.  [default: in a first round, unless --plots is given]",
)
@click.option(
    "--learn/--no-learn",
    default=True,
    help="Before a later round, teach a model from the clicks.  [default: if training is installed]",
)
@check_options.model
@click.option(
    "--plot-limit",
    type=click.IntRange(5, 500),
    default=schema.DEFAULT_PLOT_LIMIT,
    show_default=True,
    help="Most animals to expect in a plot.",
)
@click.option("--seed", type=click.IntRange(0), help="Repeats a draw.  [default: random, and recorded]")
@click.option("--preview", is_flag=True, help="Draw nothing; show the plots, clicks and minutes that it would take.")
@check_options.site
@check_options.date
@options.as_json
@click.pass_obj
def draw(console: Console, counts: Path, site: str | None, date: str | None, **given: Any) -> None:
    """Pick the plots to count by hand, in one mosaic or across a season.

    Ground that has no plots yet gets them, and plots that people have begun are kept.
    """
    from ..core.aims import refuse_unknown_zones
    from ..core.checking import Check, Choice
    from ..core.planning import Planner

    if sum(given[name] is not None for name in ("precision", "plots", "add", "second")) > 1:
        raise click.UsageError("Give only one of --precision, --plots, --add and --second.")
    if (given["each_survey"] or given["zones"]) and given["precision"] is None:
        raise click.UsageError("--each-survey and --zone say what a --precision is for. Give that too.")
    check = Check(counts, Choice(site, date))
    if given["second"]:
        _draw_for_second(console, check, given["second"], given["preview"])
        return
    goal = given["precision"] and Goal(given["precision"], given["each_survey"], sorted(set(given["zones"])))
    refuse_unknown_zones(check, goal or Goal(0))
    request = _Request(given["unit"], given["plots"], given["add"], goal, given["sweep"])
    planner = Planner(check, given["plot_limit"])
    if (plan_of := _planning(planner, request)) is None:
        _state_unit_only(console, check, None if given["preview"] else request.unit)
        return
    wanted = request.add or request.plots or schema.DEFAULT_PLOTS
    if given["preview"]:
        sizes = [wanted] if goal else sorted({*_PREVIEW_PLOTS, wanted})
        efforts = list(dict.fromkeys(plan_of(planner, size).effort for size in sizes))
        console.result("\n".join(map(_in_words, efforts)), {"efforts": [asdict(effort) for effort in efforts]})
        return
    plan = plan_of(planner, wanted)
    if given["learn"] and _learn(console, planner, plan, given["model"]):
        plan = plan_of(Planner(check, planner.limit), wanted)
    _save(console, planner, plan, request, given["seed"])


def _planning(planner: "Planner", request: _Request) -> "Callable[[Planner, int], Plan] | None":
    """Return what plans the draw, given its number of plots; or None if there is nowhere to draw."""
    from ..core.check.targets import find_targets, refuse_other_unit, unswept

    check, goal = planner.check, request.goal
    may_replace = request.add is None and not (goal and any(work.has_counts for work in planner.works.values()))
    targets = find_targets(check.counts, request.unit, check.is_season, may_replace)
    sweep = not (request.plots or request.add) if request.sweep is None else request.sweep
    if request.sweep:
        targets += unswept([count for count in check.counts if all(count is not one.count for one in targets)])
    first = planner.first(targets, sweep)
    if first and not request.add:
        return lambda planner, plots: planner.of_size(first, plots, goal)
    if not (request.add or goal):
        return None
    for count, work in planner.works.items():
        refuse_other_unit(count, work, request.unit)
    if goal is None:
        return lambda planner, plots: planner.of_size(first + planner.later, plots)
    if planner.open_plots:
        raise VectorError(
            f"{planner.open_plots} plots are still to be counted. Count them first: they say how many more are needed."
        )
    return lambda planner, _: planner.to_reach(goal)


def _learn(console: Console, planner: "Planner", plan: "Plan", model: str | None) -> bool:
    """Teach a model on each count that gets enough new plots, and say whether any learned."""
    learners = [count for count in planner.works if plan.later_plots(count) >= schema.FEWEST_PLOTS_TO_LEARN]
    return importlib.util.find_spec("torch") is not None and bool(learn_guides(console, learners, model))


def _save(console: Console, planner: "Planner", plan: "Plan", request: _Request, seed: int | None) -> None:
    from ..core.check.plots import save_rounds
    from ..core.check.sweep import MOST_VIEWS

    check, unit, targets = planner.check, request.unit, [one.target for one in plan.rounds]
    if not targets:
        reason = planner.advice(request.goal).text if request.goal else "Every plot has been drawn already."
        console.result(reason, asdict(plan.effort) | {"unit": unit, "counts_paths": []})
        return
    was_estimated = check.was_estimated
    if unit and any(work.has_review and not work.unit for work in (planner.works[one.count] for one in targets)):
        console(Caution(f"The reviewed dots now count as {unit} too. If they are not, take the review back."))
    seed = save_rounds(plan.rounds, planner.limit, seed, unit, request.goal)
    unit = unit or targets[0].count.record.unit or check.table_unit
    if unit is None:
        console(
            Caution("With no --unit, results name only what the model counts. `check estimate --unit` can state it.")
        )
    if any(target.replaces for target in targets):
        console(Caution("The earlier plots are now in the layer `replaced_plots`. Their numbers are not used again."))
    if plan.effort.plots == request.plots and plan.effort.plots < schema.FEWEST_PLOTS:
        console(Caution(f"An estimate needs at least {schema.FEWEST_PLOTS} plots."))
    if any(one.target.kind == schema.SWEEP and MOST_VIEWS == one.size < one.most for one in plan.rounds):
        console(Caution(f"The sweep has only {MOST_VIEWS} views of a mosaic's bare ground, so it may miss a group."))
    update_quietly(console, check, was_estimated)
    paths = list(dict.fromkeys(target.count.path for target in targets))
    text = _in_words(plan.effort)
    text += "\nFill in hand_count in the layer `plots`, in the order of their numbers, and then run `check estimate`:"
    fields = {"unit": unit or schema.UNSTATED_UNIT, "seed": seed, "counts_paths": paths}
    console.result("\n  ".join([text, *map(str, paths)]), asdict(plan.effort) | fields)


def _draw_for_second(console: Console, check: "Check", plots: int, preview: bool) -> None:
    if preview:
        raise click.UsageError("--second has no preview.")
    was_estimated, given = check.was_estimated, check.give_to_second(plots)
    update_quietly(console, check, was_estimated)
    text = (
        f"{sum(given.values())} plots are in the layer `second_counts`, for someone who has not seen the first count:"
    )
    fields = {"plots": sum(given.values()), "views": 0, "counts_paths": list(given)}
    console.result("\n  ".join([text, *map(str, given)]), fields)


def _state_unit_only(console: Console, check: "Check", unit: str | None) -> None:
    """Answer a draw on ground that is all being counted: the most that it can do is to state a missing unit."""
    was_estimated = check.was_estimated
    if not any(count.hand_work().draws for count in check.counts):
        raise VectorError(
            f"All the ground of {check.file.path} is reviewed, so its dots are the count and it needs no plots."
        )
    if unit is None or not check.lacks_unit:
        raise VectorError(
            f"{check.file.path} already has hand counts, in plots that cover all its ground. "
            "For more plots, give --precision or --add."
        )
    check.state_unit(unit)
    update_quietly(console, check, was_estimated)
    fields = {"plots": 0, "views": 0, "clicks": 0, "minutes": 0, "unit": unit, "counts_paths": []}
    console.result(f"No new plots are needed. Those that there are now count {unit}.", fields)


def _in_words(effort: "Effort") -> str:
    if not effort.plots and not effort.views:
        return "No more plots are needed."
    text = f"{effort.plots} plots" + (f" and {effort.views} views of bare ground" if effort.views else "")
    text += f": about {effort.clicks:,} clicks and {effort.minutes} min"
    return text if effort.half_width_pct is None else f"{text}, for ±{effort.half_width_pct:g}%"
