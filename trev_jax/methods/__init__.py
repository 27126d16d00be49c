"""The methods, by name. Each is a function `method(trainer, recipe) -> Result`."""

from collections.abc import Callable

from trev_jax.io import plugins
from trev_jax.methods import auto, correction, selection, t_revision, volminnet
from trev_jax.methods.base import TRUSTED, Method, Recipe, Result, Section
from trev_jax.training.stage import Schedule, Stage
from trev_jax.training.trainer import Trainer

__all__ = ["Recipe", "Result", "Schedule", "Stage", "Trainer"]

METHODS: dict[str, Method] = {
    "auto": auto.METHOD,
    "ce": Method(correction.ce),
    "decoupling": Method(selection.decoupling),
    "mentornet": Method(selection.mentornet, reads=("noise_rate",)),
    "coteaching": Method(selection.coteaching, reads=("noise_rate",)),
    "backward": Method(correction.backward),
    "dual_t": Method(correction.dual_t),
    "volminnet": Method(volminnet.volminnet),
    "forward": Method(t_revision.forward, reads=TRUSTED),
    "reweight": Method(t_revision.reweight, reads=TRUSTED),
    "forward_r": Method(t_revision.forward_r, reads=("project", *TRUSTED)),
    "reweight_r": Method(t_revision.reweight_r, reads=("project", *TRUSTED)),
}


def sections() -> dict[str, Callable[..., Section]]:
    """The config's sections that belong to one method, by its name."""
    return {name: section for name in METHODS if (section := get(name).section)}


def get(name: str) -> Method:
    """The method of this name, or the user's own, named as `file.py:function`."""
    if name in METHODS or ":" in str(name):
        found = METHODS.get(name) or plugins.load(name)
        return found if isinstance(found, Method) else Method(found, reads=None)
    raise ValueError(
        f"Unknown method {name!r}. Choose from {', '.join(METHODS)}, or name your own as "
        "file.py:function."
    )
