import gradio as gr
import pytest

from csks_core.errors import NotFoundError
from csks_core.web.markup import errors_as_toasts


def test_a_terminal_is_told_of_a_command_and_a_browser_is_not(workspace):
    with pytest.raises(NotFoundError) as raised:
        workspace.jobs.get(3)
    with pytest.raises(gr.Error) as toast, errors_as_toasts():
        workspace.jobs.get(3)
    assert str(raised.value) == f"{toast.value.message} {raised.value.command}" and "csks" in raised.value.command


def test_a_users_own_words_stay_in_a_toast_even_if_they_look_like_a_command(workspace):
    with pytest.raises(gr.Error, match="csks notes"), errors_as_toasts():
        workspace.documents.named("Old. See `csks notes` now.")
