"""Plans where pretrained weights come from."""

import re

from cl_core.data.models import hub_folder
from cl_core.errors import UserError
from cl_core.jobs.downloads import Destination, DownloadBackbone
from cl_core.plan.model import Plan
from cl_core.store.steps import Ref

HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def hub_model(plan: Plan, name: str, revision: str) -> Ref[DownloadBackbone]:
    if not HUB_ID.fullmatch(name):
        raise UserError(f"{name!r} is neither a folder nor a Hugging Face id such as openai-community/gpt2.")
    place = Destination(target=str(hub_folder(plan.config.data_folder, name, revision)))
    return plan.add(DownloadBackbone(label=name, context=place, backbone=name, revision=revision))
