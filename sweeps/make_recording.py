"""Write the example recording: python sweeps/make_recording.py > sweeps/recording.csv"""

import numpy as np
from numpy.typing import NDArray

STEP, SUBSTEP_COUNT, ROW_COUNT, NOISE = 0.05, 20, 80, 0.02


def compute_derivative(state: NDArray[np.float64]) -> NDArray[np.float64]:
    angle, angular_velocity = state
    return np.array([angular_velocity, -9.81 / 0.5 * np.sin(angle) - 0.15 * angular_velocity])


def main() -> None:
    rng = np.random.default_rng(0)
    print("# A simulated pendulum of length 0.5 m with friction")
    print("trajectory,t (s),q (degrees),p (degrees/s)")
    for trajectory, initial_angle in enumerate([100, -40, 70, -115, 85], 1):
        state = np.radians([initial_angle, 0.0])
        for row_index in range(ROW_COUNT):
            angle, angular_velocity = np.degrees(state) + rng.normal(0, NOISE, 2)
            print(f"{trajectory},{row_index * STEP:.2f},{angle:.2f},{angular_velocity:.2f}")
            for _ in range(SUBSTEP_COUNT):
                state += (
                    STEP
                    / SUBSTEP_COUNT
                    * compute_derivative(state + STEP / SUBSTEP_COUNT / 2 * compute_derivative(state))
                )


if __name__ == "__main__":
    main()
