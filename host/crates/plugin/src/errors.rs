//! Reports every error of a step together, not only the first.

use diagnostics::Error;

/// All the values, or else all the errors.
pub fn collect_all<T, E: Into<Vec<Error>>>(
    results: impl IntoIterator<Item = Result<T, E>>,
) -> Result<Vec<T>, Vec<Error>> {
    let (mut values, mut errors) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(more) => errors.extend(more.into()),
        }
    }
    errors.is_empty().then_some(values).ok_or(errors)
}
