"""The methods, by name. Each is a function `method(trainer, recipe) -> Result`."""

from trev_jax.io import plugins
from trev_jax.methods import auto, correction, selection, t_revision, volminnet
from trev_jax.methods.base import Method, Recipe, Result
from trev_jax.training.stage import Schedule, Stage
from trev_jax.training.trainer import Trainer

__all__ = ["Recipe", "Result", "Schedule", "Stage", "Trainer"]

METHODS: dict[str, Method] = {
    "auto": auto.auto,
    "ce": correction.ce,
    "decoupling": selection.decoupling,
    "mentornet": selection.mentornet,
    "coteaching": selection.coteaching,
    "backward": correction.backward,
    "dual_t": correction.dual_t,
    "volminnet": volminnet.volminnet,
    "forward": t_revision.forward,
    "reweight": t_revision.reweight,
    "forward_r": t_revision.forward_r,
    "reweight_r": t_revision.reweight_r,
}


def get(name: str) -> Method:
    """The method of this name, or the user's own, named as `file.py:function`."""
    if name in METHODS:
        return METHODS[name]
    if ":" in str(name):
        return plugins.load(name)
    raise ValueError(
        f"Unknown method {name!r}. Choose from {', '.join(METHODS)}, or name your own as "
        "file.py:function."
    )
