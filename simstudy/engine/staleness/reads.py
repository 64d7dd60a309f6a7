"""The data files that a run has read, and the methods whose rows depend on each."""

from collections.abc import Iterable

from simstudy.config.study import SETUP, Role
from simstudy.engine.plan import Plan
from simstudy.engine.tasks import FileRead
from simstudy.errors import RunError, listing
from simstudy.store.shard import Inputs


class InputsRead:
    def __init__(self, plan: Plan) -> None:
        self._plan, self.everything = plan, dict(plan.inputs)
        self.by_method: dict[str, Inputs] = {label: {} for label in plan.study.methods}

    def know(self, behind_reused_rows: Inputs) -> None:
        self.everything |= behind_reused_rows

    def add(self, reads: Iterable[FileRead], changed: list[str]) -> None:
        changed = changed + [
            read.name
            for read in reads
            if self.everything.setdefault(read.name, read.digest) != read.digest
        ]
        if changed:
            raise RunError(
                f"{listing(sorted(set(changed)))} changed during the run, which stopped so that "
                "rows from the two versions are not mixed. Run again to use the new version"
            )
        for read in reads:
            # What set-up reads shows in its value.
            for role in (
                ()
                if read.declared
                else set(self._readers(read)) - {SETUP, *self._plan.study.report_steps}
            ):
                for label in [role.label] if role.kind == "method" else self.by_method:
                    self.by_method[label][read.name] = read.digest

    def _readers(self, read: FileRead) -> list[Role]:
        """The step that read it, and each that reaches code which may have kept what was read."""
        steps = self._plan.code.steps
        caller = next((role for role in steps if str(role) == read.step), None)
        sharing = [
            role
            for role, step in steps.items()
            for file, line in read.stack
            if any(line in lines for lines in step.sources.reach.keeping.get(file, ()))
        ]
        if caller and steps[caller].target.root is None:  # its code was not looked into
            sharing += [
                role for role, step in steps.items() if step.target[:2] == steps[caller].target[:2]
            ]
        if caller:
            return [caller, *sharing]
        return sharing or list(steps)
