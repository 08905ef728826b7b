//! The last check before writing: the text must read back as meant, and obey Slurm's rules.

use std::collections::BTreeSet;

use super::{Body, File, parse, switches};

pub fn validate(text: &str, meant: &File) -> Result<(), String> {
    if let Some(c) = text.chars().find(|c| c.is_control() && !"\n\t".contains(*c)) {
        return Err(format!("it holds the control character {c:?}"));
    }
    let file = parse::parse(text, &[]).map_err(|flaw| flaw.to_string())?;
    let ours = |file: &File| -> Vec<_> {
        let ours = file.topologies.iter().filter(|t| !matches!(t.body, Body::Foreign { .. }));
        ours.map(|topology| (topology.name.clone(), topology.default, topology.body.clone()))
            .collect()
    };
    if file.topologies.len() != meant.topologies.len() || ours(&file) != ours(meant) {
        return Err("it does not read back as it was meant".into());
    }
    ours(&file)
        .iter()
        .try_for_each(|(name, _, body)| rules(body).map_err(|cause| format!("in {name}, {cause}")))
}

fn rules(body: &Body) -> Result<(), String> {
    let (mut names, mut nodes) = (BTreeSet::new(), BTreeSet::new());
    for (name, members) in body.groups() {
        if !names.insert(name) {
            return Err(format!("the name {name} is used twice"));
        }
        if let Some(node) = members.iter().find(|node| !nodes.insert(*node)) {
            return Err(format!("{node} is in two places; name it in --assign or --remove"));
        }
    }
    match body {
        Body::Blocks(blocks) => {
            let base = blocks.sizes.first().copied().unwrap_or(0);
            let fits = |size: &u32| {
                size.is_multiple_of(base)
                    && (size / base).is_power_of_two()
                    && size / base <= 1 << 15
            };
            if base == 0 || !blocks.sizes.iter().all(fits) || blocks.blocks.is_empty() {
                return Err(
                    "there must be a block, and each size must be the first times a power of two"
                        .into(),
                );
            }
        }
        Body::Tree(tree) => {
            if let Some(child) =
                tree.iter().flat_map(|s| &s.children).find(|child| !names.contains(child))
            {
                return Err(format!("the switch {child} is not defined"));
            }
            if tree.is_empty() || switches::has_cycle(tree) {
                return Err("the switches do not form a tree".into());
            }
            if let Some(both) = tree.iter().find(|s| !s.nodes.is_empty() && !s.children.is_empty())
            {
                return Err(format!("the switch {} has both nodes and children", both.name));
            }
        }
        Body::Flat | Body::Foreign { .. } => {}
    }
    Ok(())
}
