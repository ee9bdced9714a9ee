//! A file for each command that a [`crate::Runner`] carries out.

pub mod apply;
mod batch;
mod cleanup;
mod delete;
mod final_check;
mod history;
mod lock;
mod look_ahead;
pub mod plan;
mod preflight;
mod render;
mod rollback;
mod status;
mod test;
mod validate;

pub use validate::resolve;

use std::sync::Arc;

use diagnostics::Error;

use crate::connection::RunContext;
use crate::output::Output;
use crate::request::RunCommand;
use crate::site;

pub async fn run(command: RunCommand, cx: &RunContext) -> Result<Output, Vec<Error>> {
    let prepare = |request| cx.unless_stopped(Box::pin(site::prepare(request, cx)));
    Ok(match command {
        RunCommand::Apply(site) => {
            Output::Summary(apply::apply(&Arc::new(prepare(site).await?)).await)
        }
        RunCommand::DryRun(site) => Output::Summary(plan::dry_run(&prepare(site).await?).await?),
        RunCommand::Plan(site) => Output::Plan(plan::plan(&prepare(site).await?).await?),
        RunCommand::Status(mut site) => {
            // It deploys nothing.
            site.input.allow_unrendered = true;
            Output::Status(status::status(&prepare(site).await?).await?)
        }
        RunCommand::Test(releases, options) => {
            Output::Summary(test::test(releases, options, cx).await?)
        }
        RunCommand::Delete(releases, options) => {
            Output::Summary(delete::delete(releases, options, cx).await?)
        }
        RunCommand::Rollback(release, options) => {
            Output::Summary(rollback::rollback(release, options, cx).await?)
        }
        RunCommand::List(named) => Output::Releases(batch::installed(&named, cx).await?.1.into()),
        RunCommand::History(named) => {
            Output::History(cx.unless_stopped(history::history(&named, cx)).await?)
        }
        RunCommand::Validate(site) => {
            Output::Validation(cx.unless_stopped(validate::validate(site, cx)).await?)
        }
        RunCommand::Render(site, options) => {
            Output::Rendered(cx.unless_stopped(render::render(site, options, cx)).await?)
        }
        RunCommand::Lock(site, update) => {
            Output::Lock(cx.unless_stopped(lock::lock(site, update, cx)).await?)
        }
    })
}
