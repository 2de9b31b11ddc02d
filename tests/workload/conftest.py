import numpy as np
import pytest
from eeg_recordings import simulated

from intraop.workload import clean_eeg


@pytest.fixture(scope="session")
def quiet_eeg(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("quiet"))


@pytest.fixture(scope="session")
def quiet_cleaned(quiet_eeg):
    return clean_eeg(quiet_eeg)


@pytest.fixture(scope="session")
def blinking_eeg(tmp_path_factory):
    times_s = np.random.default_rng(0).uniform(0, 60, 30)
    return simulated(tmp_path_factory.mktemp("blinking"), blink_times_s=times_s)


@pytest.fixture(scope="session")
def blinking_cleaned(blinking_eeg):
    return clean_eeg(blinking_eeg)
