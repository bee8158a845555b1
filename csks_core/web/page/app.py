"""The page: a masthead and the tabs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr
from fastapi import FastAPI

from csks_core.web.markup import QUIET
from csks_core.web.page.shared import Shared, Tab
from csks_core.web.page.tabs.api import ApiTab
from csks_core.web.page.tabs.ask.tab import AskTab
from csks_core.web.page.tabs.audit.tab import AuditTab
from csks_core.web.page.tabs.calibration.tab import CalibrationTab
from csks_core.web.page.tabs.documents.tab import DocumentsTab
from csks_core.web.page.tabs.evaluation.tab import EvaluationTab
from csks_core.web.page.tabs.history.tab import HistoryTab
from csks_core.web.page.tabs.jobs import JobsTab
from csks_core.web.page.tabs.models import ModelsTab
from csks_core.web.page.tabs.monitor.tab import MonitorTab
from csks_core.web.page.tabs.search import SearchTab
from csks_core.web.page.tabs.sources.tab import SourcesTab
from csks_core.web.page.tabs.training.tab import TrainingTab
from csks_core.web.page.widgets import switching
from csks_core.web.page.widgets.drafts import Drafts
from csks_core.web.page.widgets.live import live
from csks_core.web.roles import GuardedBlocks, for_users, user_of
from csks_core.web.server.limits import upload_mb
from csks_core.workspace.workspace import Workspace

# In order, after Ask.
TABS: tuple[Callable[[Shared], Tab], ...] = (
    DocumentsTab,
    SearchTab,
    HistoryTab,
    ApiTab,
    SourcesTab,
    AuditTab,
    MonitorTab,
    CalibrationTab,
    EvaluationTab,
    TrainingTab,
    ModelsTab,
    JobsTab,
)

_STATIC = Path(__file__).parents[1] / "static"


def mount_page(app: FastAPI, workspace: Workspace) -> None:
    theme = gr.themes.Default(
        primary_hue="indigo",
        neutral_hue="slate",
        radius_size="md",
        font=["Inter", "system-ui", "-apple-system", "Segoe UI", "sans-serif"],  # none from the network
        font_mono=["ui-monospace", "Menlo", "Consolas", "monospace"],
    ).set(
        body_background_fill="*neutral_50",
        body_text_color_subdued="*neutral_500",
        button_border_width="1px",
        button_border_width_dark="1px",
        button_primary_background_fill="*primary_600",
        button_secondary_background_fill="white",
        button_secondary_background_fill_hover="*neutral_100",
        button_secondary_border_color="*neutral_300",
    )
    gr.mount_gradio_app(
        app,
        build_page(workspace).queue(api_open=False, default_concurrency_limit=4),
        "/",
        theme=theme,
        css_paths=sorted(_STATIC.glob("*.css")),
        head="".join(f"<script>{path.read_text(encoding='utf-8')}</script>" for path in sorted(_STATIC.glob("*.js"))),
        favicon_path=str(_STATIC / "icon.svg"),
        footer_links=[],
        run_history=False,
        show_error=False,
        max_file_size=f"{upload_mb(workspace.settings)}mb",
        ssr_mode=False,
        enable_monitoring=False,
        mcp_server=False,
    )


def build_page(workspace: Workspace) -> gr.Blocks:
    page = GuardedBlocks(title="CSKS", analytics_enabled=False, fill_width=True)
    with page:
        masthead = gr.HTML(switching.masthead(workspace, None))
        account, drafts, entry = gr.Textbox(visible=False), Drafts(), gr.State()
        with gr.Tabs() as tabs:  # Any child but a tab, even a gr.State, shifts the tabs' labels.
            shared = Shared(workspace, tabs, AskTab(workspace, page, drafts), drafts, entry)
            built = [tab(shared).tab for tab in TABS]
        admin_tabs = [tab for tab in built if not tab.visible]
        for tab in admin_tabs:
            tab.id = f"admin-{tab.label}"  # The style sets these apart from those that a newcomer needs.

        @for_users
        def greet(request: gr.Request) -> list[Any]:
            user = user_of(request)
            return [user.name, *(gr.update(visible=user.admin) for _ in admin_tabs)]

        @for_users
        def name_the_models(request: gr.Request) -> list[str]:
            return [switching.masthead(workspace, user_of(request))]

        live(name_the_models, [], [masthead], ["settings", "preferences", "users"])
        shared.ask.resume(drafts.restore_after(page.load(greet, None, [account, *admin_tabs], **QUIET), account))
    return page
