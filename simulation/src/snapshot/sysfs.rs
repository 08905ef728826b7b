//! A node's adapters as the kernel shows them, for the commands that only read live.

use std::fs;
use std::io;
use std::path::Path;

use super::{Rate, guid, host, lid};
use crate::world::{Defect, Device, Link, Node, RAILS, World};

/// Makes `root` the node's `/sys` as the world now has it.
pub fn write(world: &World, node: Node, root: &Path) -> io::Result<()> {
    for rail in 0..RAILS {
        let folder = root.join(format!("class/infiniband/mlx5_{rail}"));
        if !world.link_has(Link::Host { node, rail }, Defect::NoAdapter) {
            write_adapter(world, node, rail, &folder)?;
        } else if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
    }
    Ok(())
}

fn write_adapter(world: &World, node: Node, rail: usize, folder: &Path) -> io::Result<()> {
    let link = Link::Host { node, rail };
    let device = Device::Adapter { node, rail };
    let number = guid(world, device);
    let guid = [48, 32, 16, 0].map(|shift| format!("{:04x}", (number >> shift) & 0xffff)).join(":");
    let rate = Rate::of(world, link);
    let (state, physical) =
        if world.is_up(link) { ("4: ACTIVE", "5: LinkUp") } else { ("1: DOWN", "2: Polling") };
    for inner in ["counters", "gids", "pkeys"] {
        fs::create_dir_all(folder.join("ports/1").join(inner))?;
    }
    let files = [
        ("node_guid", guid.as_str()),
        ("sys_image_guid", &guid),
        ("node_desc", &device.to_string()),
        ("node_type", "1: CA"),
        ("hca_type", "MT4129"),
        ("fw_ver", "28.43.2026"),
        ("ports/1/state", state),
        ("ports/1/phys_state", physical),
        ("ports/1/rate", &format!("{} Gb/sec ({}X {})", rate.gbps, rate.lanes, rate.speed)),
        ("ports/1/link_layer", "InfiniBand"),
        ("ports/1/lid", &format!("{:#x}", lid(device))),
        ("ports/1/sm_lid", "0x1"),
        ("ports/1/cap_mask", "0xa751e848"),
        ("ports/1/gids/0", &format!("fe80:0000:0000:0000:{guid}")),
        ("ports/1/pkeys/0", "0xffff"),
    ];
    for (name, text) in files {
        fs::write(folder.join(name), format!("{text}\n"))?;
    }
    for (name, count) in host::counters(world, link) {
        fs::write(folder.join("ports/1/counters").join(name), format!("{count}\n"))?;
    }
    Ok(())
}
