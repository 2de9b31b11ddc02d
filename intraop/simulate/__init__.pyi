from .demo import write_demo as write_demo
from .eeg import write_eeg as write_eeg
from .eyes import simulate_eyes as simulate_eyes
from .glasses import write_glasses2 as write_glasses2
from .glasses import write_glasses3 as write_glasses3
from .laparoscope import simulate_laparoscope as simulate_laparoscope
from .wearer import simulate_wearer as simulate_wearer
