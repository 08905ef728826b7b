//! A script that makes Slurm refuse the segment sizes that waste nodes.

use crate::model::text::join;

/// For `CliFilterPlugins=lua`.
pub fn script(forbidden: &[usize], advised: usize) -> String {
    let table = join(forbidden.iter().map(|size| format!("[{size}] = true")), ", ");
    let advice = if forbidden.contains(&advised) {
        String::new()
    } else {
        format!("; try --segment={advised}")
    };
    include_str!("cli_filter.lua").replace("FORBIDDEN", &table).replace("ADVICE", &advice)
}
