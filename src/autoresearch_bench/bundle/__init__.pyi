from .packer import Packer as Packer
from .reader import OpenStudy as OpenStudy
from .verifier import Check as Check, Verifier as Verifier
