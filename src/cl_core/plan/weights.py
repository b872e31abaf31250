"""Plans where pretrained weights come from."""

import re

from cl_core.errors import UserError
from cl_core.plan.model import Plan
from cl_core.runtime.models import hub_folder
from cl_core.runtime.steps import Step, make_step

HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def hub_model(plan: Plan, name: str, revision: str) -> Step:
    if not HUB_ID.fullmatch(name):
        raise UserError(f"{name!r} is neither a folder nor a Hugging Face id such as openai-community/gpt2.")
    context = {"target": str(hub_folder(plan.config.data_folder, name, revision))}
    return plan.add(make_step("download_backbone", name, context=context, backbone=name, revision=revision))
