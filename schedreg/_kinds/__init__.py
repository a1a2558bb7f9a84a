"""The kinds of schedule. Other code asks `KINDS[name]` whatever depends on the kind."""

from schedreg._kinds.beta_kind import BetaKind
from schedreg._kinds.flow_kind import FlowKind
from schedreg._kinds.kind import ScheduleKind
from schedreg._kinds.sigma_kind import SigmaKind
from schedreg._kinds.training_kind import TrainingKind

KINDS: dict[str, ScheduleKind] = {
    kind.name: kind for kind in (BetaKind(), SigmaKind(), FlowKind(), TrainingKind())
}
LISTABLE_KINDS = {name: kind for name, kind in KINDS.items() if kind.explicit_type}
"""Those whose numbers say all there is to say, so that a bare list can be one."""
