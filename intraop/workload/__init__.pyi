from .blinks import eeg_blink_times as eeg_blink_times
from .cleaned import CleanedEeg as CleanedEeg
from .cleaning import clean_eeg as clean_eeg
from .measures import eeg_measures as eeg_measures
from .methods import eeg_methods as eeg_methods
from .subspace import asr as asr
from .surg_tlx import surg_tlx_measures as surg_tlx_measures
