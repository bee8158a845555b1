"""Who may call what. Every handler and route declares a role, and a handler that declares none is refused."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import gradio as gr
from fastapi import Depends, HTTPException, Request
from gradio.block_function import BlockFunction
from gradio.state_holder import SessionState

from csks_core.errors import InvalidInputError
from csks_core.web.markup import errors_as_toasts
from csks_core.workspace.access.users import User

Role: TypeAlias = Literal["user", "admin"]

ADMINS_ONLY = "Only an admin can do this."

Handler = TypeVar("Handler", bound=Callable[..., Any])


def for_users(handler: Handler) -> Handler:
    handler.__dict__["role"] = "user"
    return handler


def for_admins(handler: Handler) -> Handler:
    handler.__dict__["role"] = "admin"
    return handler


def role_of(event: BlockFunction) -> Role | None:
    role: Role | None = getattr(event.fn, "role", None)
    return role


def user_of(request: gr.Request) -> User:
    user: User = request.user
    return user


class GuardedBlocks(gr.Blocks):
    """Hiding a tab protects nothing, since any client can call any handler. All calls come through here.

    So this is also where a user's error that a handler raises becomes a message on the page. No widget changes then,
    so what the user has typed stays.
    """

    async def process_api(self, block_fn: BlockFunction | int, *arguments: Any, **named: Any) -> dict[str, Any]:
        role = role_of(self.fns[block_fn] if isinstance(block_fn, int) else block_fn)
        user = getattr(named.get("request"), "user", None)
        if not (role and user and (user.admin or role == "user")):
            raise gr.Error(ADMINS_ONLY if role else "This handler declares no role.", print_exception=False)
        with errors_as_toasts():
            return await super().process_api(block_fn, *arguments, **named)

    async def preprocess_data(self, block_fn: BlockFunction, inputs: list[Any], *arguments: Any, **named: Any) -> Any:
        """A value that its widget refuses is a user's error too. Gradio would log it with a traceback."""
        for widget, value in zip(block_fn.inputs, inputs, strict=False):
            if block_fn.preprocess and isinstance(widget, gr.Slider) and not isinstance(value, int | float):
                raise InvalidInputError(f"“{widget.label}” is empty. Give a number.")
        try:
            return await super().preprocess_data(block_fn, inputs, *arguments, **named)
        except gr.Error as error:
            raise InvalidInputError(_out_of_range(block_fn, inputs, *arguments[:1]) or error.message) from error


def _out_of_range(event: BlockFunction, inputs: list[Any], state: SessionState | None = None) -> str:
    """A page's own state has the widgets as handlers have changed them."""
    for built, value in zip(event.inputs, inputs, strict=False):
        if isinstance(built, gr.Slider | gr.Number) and isinstance(value, int | float):
            widget = state[built._id] if state else built
            least, most = widget.minimum, widget.maximum
            if (least is not None and value < least) or (most is not None and value > most):
                ends = [f"{word} {end:g}" for word, end in (("from", least), ("up to", most)) if end is not None]
                return f"“{widget.label}” cannot be {value:g}. Give a number {' '.join(ends)}."
    return ""


# A route declares its role by depending on one of these three.


def anyone() -> None:
    """The gate must list the route as open too."""


def signed_in(request: Request) -> User:
    if not isinstance(request.user, User):
        raise HTTPException(401, "Sign in first.")
    return request.user


Caller = Annotated[User, Depends(signed_in)]


def admin(request: Request) -> User:
    if not (user := signed_in(request)).admin:
        raise HTTPException(403, ADMINS_ONLY)
    return user
