"""Prints oslo.policy's verdict on the rule `x` of each policy on stdin, for each caller."""

import json
import logging
import sys

from oslo_config import cfg
from oslo_policy import policy


def verdicts(rules: dict[str, object], callers: list[dict[str, object]]) -> list[bool]:
    enforcer = policy.Enforcer(cfg.CONF, use_conf=False)
    enforcer.set_rules(policy.Rules.from_dict(rules, "default"), use_conf=False)
    try:
        return [bool(enforcer.enforce("x", {}, dict(caller))) for caller in callers]
    except (AttributeError, TypeError):
        # A lone operator or quoted word parses to a plain string, which cannot be called.
        return [False for _ in callers]


logging.disable()
cfg.CONF([], default_config_files=[], default_config_dirs=[])
asked = json.load(sys.stdin)
json.dump(
    [verdicts(rules, asked["callers"]) for rules in asked["policies"]], sys.stdout
)
