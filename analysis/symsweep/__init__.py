"""Train models of physical dynamics, read the archives of sweeps, and predict.

import symsweep

model = symsweep.fit_model(trajectories, time=0.1)
orbits = model.predict(states, steps=100)

with symsweep.run_sweep(system="tao", model=["Wx2", "QP"], seed=range(3), output="tao.h5") as archive:
    print(archive.summary().groupby("model").test_mse.median())
"""

from ._library import ExtrapolationWarning, SymsweepError
from .archive import Archive, Run, load_model
from .model import Forecast, Model
from .training import fit_model, run_sweep

__all__ = [
    "Archive",
    "ExtrapolationWarning",
    "Forecast",
    "Model",
    "Run",
    "SymsweepError",
    "fit_model",
    "load_model",
    "run_sweep",
]
