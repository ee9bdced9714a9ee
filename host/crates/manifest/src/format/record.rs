//! Mappings with fixed keys.

/// Declares structs that are read from mappings and appear in the JSON Schema, doc lines and all.
/// Where Armada let unknown keys pass, they draw only a warning.
macro_rules! records {
    (
        unknown_keys_pass = $open:literal;
        $(
            $(#[$meta:meta])*
            struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty,)* }
        )*
    ) => {$(
        $(#[$meta])*
        #[derive(schemars::JsonSchema)]
        #[schemars(extend("additionalProperties" = $open))]
        pub struct $name { $($(#[$field_meta])* pub $field: $type,)* }

        impl Field for $name {
            fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
                let keys = [$(stringify!($field)),*].map(|key| key.trim_start_matches("r#"));
                let map = reader.record(node, &keys, $open)?;
                $(let $field = reader.key(node, map, stringify!($field).trim_start_matches("r#"));)*
                Some(Self { $($field: $field?,)* })
            }
        }
    )*};
}

pub(super) use records;
