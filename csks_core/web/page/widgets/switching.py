"""The masthead, which names the models that answer, and a switch to other ones."""

from collections.abc import Iterator

from csks_core.web.markup import join, notice, progress, tag, toast
from csks_core.web.server.access import PASSWORD, SIGN_OUT
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.access.users import User
from csks_core.workspace.answering.models_in_use import Switch
from csks_core.workspace.workspace import Workspace


def masthead(workspace: Workspace, user: User | None) -> str:
    steerer = workspace.models.steerer()
    models = [steerer.target_name, f"{steerer.pair.name} pair", steerer.backend]
    password = tag("a", "Password", href=PASSWORD, cls="action") if user and user.has_password else ""
    account = [tag("b", user.name), password, tag("button", "Sign out", cls="action")] if user and user.name else []
    return tag(
        "header",
        tag("h1", "CSKS"),
        tag("p", "Set how far the model trusts your documents"),
        tag("div", *(tag("span", name, cls="chip") for name in models), cls="chips"),
        tag("form", *account, method="post", action=SIGN_OUT) if account else "",
        *(notice(caution, "warning") for caution in workspace.models.cautions()),
        cls="masthead",
        data_role=user and ("admin" if user.admin else "user"),
    )


def switch(workspace: Workspace, wanted: Switch) -> Iterator[str]:
    """Its progress, and then nothing or why it failed. That stays, since a switch is long and its user may be away."""
    try:
        for event in workspace.models.switch(wanted):
            yield progress(event.label, None)
    except USER_ERRORS as error:
        yield notice(f"{error} The models have not changed.", "error")
        return
    steerer = workspace.models.steerer()
    toast(f"{steerer.target_name} now answers with {steerer.pair.name}.")
    yield join()
