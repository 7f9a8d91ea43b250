"""Our speed beside that of other libraries. docs/performance.md says how it is measured."""

import warnings

# GPyTorch raises it on import, which would be once for every side.
warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
