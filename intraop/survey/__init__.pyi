from .app import create_app as create_app
from .build import build_survey as build_survey
from .results import preferences as preferences
from .results import read_votes as read_votes
from .server import serve as serve
from .store import Survey as Survey
