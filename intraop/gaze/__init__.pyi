from .analysis import GazeAnalysis as GazeAnalysis
from .analysis import analyse_gaze as analyse_gaze
from .measures import gaze_measures as gaze_measures
from .methods import gaze_methods as gaze_methods
from .pupil import published_ipa as published_ipa
