from dataclasses import replace

import numpy as np
from scipy.special import log_softmax, logsumexp

from calibrant.data.predictions import Logits
from calibrant.experiments.stages import Outcome
from calibrant.settings import UNFAMILIAR


def average_members(*members: Logits) -> Outcome:
    """The logarithm of the networks' mean softmax (Lakshminarayanan et al. 2017), on test rows."""
    tests = [member.of("test", UNFAMILIAR) for member in members]
    log_probs = log_softmax(np.stack([test.logits for test in tests], dtype=np.float64), axis=2)
    mean = logsumexp(log_probs, axis=0) - np.log(len(members))
    return Outcome({"logits.parquet": replace(tests[0], logits=mean)}, {"members": len(members)})
