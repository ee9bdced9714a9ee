//! A gate and a waiter whose rules are expressions in CEL, the Common Expression Language.

mod expression;
mod gate;
#[cfg(test)]
mod tests;
mod waiter;

use armada_run_sdk::prelude::*;

struct Cel;
export_gate!(Cel);
export_waiter!(Cel);
