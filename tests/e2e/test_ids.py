"""Ids on built-in systems, without a Broyden phase, equal those of symsweep 0.1.0.

A changed id retrains stored runs.
"""

import shutil
from pathlib import Path

import h5py
import pytest
from conftest import ROOT, run_symsweep

SMALL_SIZES = "adam=2 lbfgs=1 broyden=0 train=8 test=6 orbits=2 points=4 rollout_steps=2"

# Each value is the run id with every other key at its default.
DEFAULT_RUN_IDS = {
    "system=pendulum model=QPx4": "eb503b49378313e2",
    "system=nls:6 model=TLx4 budget=long": "06449ef12a178116",
    "system=nls:6 model=TLx4 budget=precise": "9b314af2d7d5a361",
    "system=tao model=conj:QPQP:W budget=smoke": "c93ad4275312c931",
    "system=mass-spring model=hnn:skew": "91c950be4ff56e3a",
    "system=damped-pendulum model=node budget=precise": "3c61e2abeea5880a",
}

# Each value is the run id, the dataset id and the rollout id, with SMALL_SIZES.
STORED_IDS = {
    "system=pendulum model=QPx2": "a6cddcc110c1ea3e eabb7f6ae97b009f 5abe5e4bc405d269",
    "system=nls:3 model=TLUK seed=7 budget=precise batch=0 noise=0.01 norm=4": (
        "ddb54dbbcc063ddd 02fe89eab11ba732 438561c2a2348875"
    ),
    "system=henon-heiles model=OZMFGCDSW task=stepped time=0.25 q_box=0.4 "
    "init=near-parabolic rollout_from=test rollout_step=0.1": (
        "0a987cc014c7d195 4d4a92ac0e964cbf c14f182451b47fb2"
    ),
    "system=polar-square model=g-sympnet:2:4": "bc464b107fcc7961 355d65087f5638d3 355d65087f5638d3",
    "system=tao model=la-sympnet:2:2": "cd9a7ed7f477d2fa 5c45e96f9af3bb93 279da1d59a805a2d",
    "system=tao model=henonnet:1:4": "1963b8d6ce6b7175 5c45e96f9af3bb93 279da1d59a805a2d",
    "system=tao model=tz:2:4": "72af011d1b6fd97f 5c45e96f9af3bb93 279da1d59a805a2d",
    "system=nls:3 model=strang:2": "5c521a1cc19004a6 7826e1cb004cc1bb b8adb9a2f165a2fe",
    "system=saddle-center model=conj:QP:EH": "9778d78ebbfe6634 49e873bc060bb05f 15402c2205984ef9",
    "system=mass-spring model=latent:skew": "07ead25b07d13e75 2b1c9868e65d4259 2f985ea0552b2525",
    "system=allen-cahn:3 model=node": "35fb2fe4ae1c83f6 2f73fbd6876e2c08 33efc20df63c0ed4",
    "system=damped-pendulum model=hnn:damped": "38d68a6d38157073 e180a1c75a624d4b 8ef02dea927d89dd",
    "hamiltonian=p^2/2+k*q^4 constants.k=2 where=q>0 invariants.kinetic=p^2/2 model=W": (
        "d44bc06eb7f383f1 653a61b0aa63f51e 9c62123c46834eb7"
    ),
    "data=recording.csv model=QP": "87b4d8ca5dcfa1a7 ce5b30e8984ddb9a b5e26bdd5499f308",
    "data=recording.csv model=hnn": "2561a3a9d42e688e ce5b30e8984ddb9a 841f3b17e5d3d458",
    "system=pendulum model=QP rollout_from=states.txt": (
        "cfbdfd4467d140f6 eabb7f6ae97b009f 1ad034d74d46dd04"
    ),
}


@pytest.mark.parametrize("settings", DEFAULT_RUN_IDS)
def test_run_id_with_default_keys_is_stable(settings):
    output = run_symsweep("run", *settings.split(), "--dry-run", "-o", "a.h5").stdout
    assert output.split()[0] == DEFAULT_RUN_IDS[settings]


@pytest.mark.parametrize("settings", STORED_IDS)
def test_stored_ids_are_stable(settings):
    shutil.copy(ROOT / "tests" / "data" / "format-1" / "recording.csv", ".")
    Path("states.txt").write_text("0.5 0.25\n1 0\n")
    run_symsweep("run", *settings.split(), *SMALL_SIZES.split(), "-o", "a.h5")
    with h5py.File("a.h5") as archive:
        (row,) = archive["summary"]
    actual = [row[name].decode() for name in ("id", "dataset", "true_orbits")]
    assert actual == STORED_IDS[settings].split()
