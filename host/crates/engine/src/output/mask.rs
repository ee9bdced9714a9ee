//! Masks every text of a result, before the result leaves the engine.

use diagnostics::{Error, Redactor};
use plugin::{Activity, PluginWrite, Usage};
use release::ReleaseId;
use release::diff::{Diff, ObjectDiff};

pub trait Mask {
    fn mask(&mut self, redactor: &Redactor);
}

/// `Type { fields with text; all others }`, so that a new field cannot be forgotten.
macro_rules! mask_fields {
    ($($type:ident { $($text:ident),*; $($plain:ident),* })*) => {$(
        impl $crate::output::mask::Mask for $type {
            fn mask(&mut self, redactor: &diagnostics::Redactor) {
                let Self { $($text,)* $($plain: _,)* } = self;
                $($crate::output::mask::Mask::mask($text, redactor);)*
            }
        }
    )*};
}
pub(super) use mask_fields;

mask_fields! {
    ReleaseId { namespace, name; }
    Usage { name, version, signer, changes, activity; digest }
    Activity { hosts, variables, secrets, refusals; calls }
    PluginWrite { chart, resource, namespace, name; verb }
}

impl Mask for String {
    fn mask(&mut self, redactor: &Redactor) {
        *self = redactor.line(self);
    }
}

impl Mask for std::collections::BTreeSet<String> {
    fn mask(&mut self, redactor: &Redactor) {
        *self = self.iter().map(|text| redactor.line(text)).collect();
    }
}

/// Diffs are the only texts that keep their line breaks.
impl Mask for Diff {
    fn mask(&mut self, redactor: &Redactor) {
        let Self {
            values,
            objects,
            volatile,
            unreadable,
        } = self;
        volatile.mask(redactor);
        *values = redactor.text(values);
        unreadable.mask(redactor);
        for ObjectDiff {
            kind,
            namespace,
            name,
            diff,
            hook: _,
            change: _,
        } in objects
        {
            kind.mask(redactor);
            namespace.mask(redactor);
            name.mask(redactor);
            *diff = redactor.text(diff);
        }
    }
}

impl Mask for Error {
    fn mask(&mut self, redactor: &Redactor) {
        *self = redactor.error(self.clone());
    }
}

impl<T: Mask> Mask for Option<T> {
    fn mask(&mut self, redactor: &Redactor) {
        self.iter_mut().for_each(|item| item.mask(redactor));
    }
}

impl<T: Mask> Mask for Vec<T> {
    fn mask(&mut self, redactor: &Redactor) {
        self.iter_mut().for_each(|item| item.mask(redactor));
    }
}

impl<T: Mask, E: Mask> Mask for Result<T, E> {
    fn mask(&mut self, redactor: &Redactor) {
        match self {
            Ok(value) => value.mask(redactor),
            Err(error) => error.mask(redactor),
        }
    }
}
