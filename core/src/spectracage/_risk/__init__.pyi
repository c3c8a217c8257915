from spectracage._risk.fusion import Scales as Scales
from spectracage._risk.fusion import apply_scale as apply_scale
from spectracage._risk.fusion import columns as columns
from spectracage._risk.gates import CLEARLY_FOREIGN as CLEARLY_FOREIGN
from spectracage._risk.gates import Gate as Gate
from spectracage._risk.gates import Routine as Routine
from spectracage._risk.gates import Sample as Sample
from spectracage._risk.gates import require_samples as require_samples
