//! The real host. `testing::Fake` has the same methods, and takes its place in a native build.

use crate::bindings::armada_run::plugin::kube::{Collection, Snapshot};
use crate::bindings::armada_run::plugin::log::Level;
use crate::bindings::armada_run::plugin::{clock, env, http, kube, log, release};
use crate::bindings::{context, mask, pod_log};
use crate::{History, LogRequest, Propagation, Request, Response, Result};

pub(crate) struct Imports;

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $import:path;)*) => {
        impl Imports {
            $(pub(crate) fn $name(&self, $($argument: $type),*) -> $result {
                $import($($argument),*)
            })*
        }
    };
}

forward! {
    write_log(level: Level, message: &str) -> () = log::write;
    now() -> u64 = clock::now;
    time_left() -> u64 = clock::time_left;
    sleep(duration: u64) -> () = clock::sleep;
    variable(name: &str) -> Result<Option<String>> = env::get;
    send(request: &Request) -> Result<Response> = http::send;
    release_values() -> Result<String> = release::values;
    release_objects(kind: Option<&str>) -> Result<Vec<String>> = release::objects;
    release_previous_objects(kind: Option<&str>) -> Result<Vec<String>> = release::previous_objects;
    context_history() -> Result<History> = context::get;
    context_last_good_values() -> Result<Option<String>> = context::last_good_values;
    context_hooks() -> Result<Vec<String>> = context::hooks;
    context_crds() -> Result<Vec<String>> = context::crds;
    add_mask(text: &str) -> () = mask::add;
    read_log(request: &LogRequest) -> Result<String> = pod_log::read;
    get(of: &Collection, name: &str) -> Result<Option<String>> = kube::get;
    list(of: &Collection, selector: &str) -> Result<Vec<String>> = kube::list;
    create(of: &Collection, object: &str) -> Result<String> = kube::create;
    patch(of: &Collection, name: &str, patch: &str) -> Result<String> = kube::patch;
    delete(of: &Collection, name: &str, uid: Option<&str>, how: Propagation) -> Result<bool> = kube::delete;
    wait_gone(of: &Collection, name: &str, uid: Option<&str>, timeout: Option<u64>) -> Result<()> = kube::wait_gone;
    wait_ready(of: &Collection, name: &str, timeout: Option<u64>) -> Result<()> = kube::wait_ready;
    watch(of: &Collection, selector: &str, cursor: Option<&str>, timeout: Option<u64>) -> Result<Snapshot> = kube::watch;
}
