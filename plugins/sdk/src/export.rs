//! Joins the SDK's traits to the generated exports.

/// Exports a type that implements [`Action`](crate::Action).
#[macro_export]
macro_rules! export_action {
    ($plugin:ty) => {
        $crate::__export!(action, $plugin, <$plugin as $crate::Action>::run);
    };
}

/// Exports a type that implements [`Waiter`](crate::Waiter).
#[macro_export]
macro_rules! export_waiter {
    ($plugin:ty) => {
        $crate::__export!(waiter, $plugin, <$plugin as $crate::Waiter>::judge);
    };
}

/// Exports a type that implements [`Source`](crate::Source).
#[macro_export]
macro_rules! export_source {
    ($plugin:ty) => {
        $crate::__export!(source, $plugin, <$plugin as $crate::Source>::fetch);
    };
}

/// Exports a type that implements [`Gate`](crate::Gate).
#[macro_export]
macro_rules! export_gate {
    ($plugin:ty) => {
        $crate::__export!(gate, $plugin, <$plugin as $crate::Gate>::review);
    };
}

/// Exports a type that implements [`Observer`](crate::Observer).
#[macro_export]
macro_rules! export_observer {
    ($plugin:ty) => {
        $crate::__export!(observer, $plugin, <$plugin as $crate::Observer>::notify);
    };
}

/// Exports a type that implements [`ValueSource`](crate::ValueSource).
#[macro_export]
macro_rules! export_value_source {
    ($plugin:ty) => {
        $crate::__export!(
            value_source,
            $plugin,
            <$plugin as $crate::ValueSource>::fetch
        );
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __export {
    ($world:ident, $plugin:ty, $entry:expr) => {
        #[cfg(target_family = "wasm")]
        const _: () = {
            type Exported = $crate::export::Adapter<$plugin>;
    $crate::bindings::$world::export!(Exported with_types_in $crate::bindings::$world);
        };
        // A native build has no exports, and would find the whole plugin unused.
        #[cfg(not(target_family = "wasm"))]
        const _: () = {
            let _ = $entry;
        };
    };
}

#[cfg(target_family = "wasm")]
pub use crate::adapter::Adapter;
