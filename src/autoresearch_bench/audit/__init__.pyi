from .auditor import Audit as Audit, Gain as Gain, audit as audit
