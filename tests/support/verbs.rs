//! Probes between a made-up node's adapters, over the double of libibverbs.

use std::path::{Path, PathBuf};

use super::{Ran, Site, cuda, lab, repository};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("verbs")
}

/// Compiles the double.
pub fn is_built() -> bool {
    let folder = folder();
    let source = repository("tests/lab/verbs/double.c");
    let build = format!(
        "mkdir -p {folder:?} && cd {folder:?} && cc -shared -fPIC -pthread -Wall -Werror \
         {source:?} -o $$.so && mv $$.so libibverbs.so.1"
    );
    lab::works("the verbs double", &build)
}

impl Site {
    /// Puts the adapters of `cuda_rack`'s trays on one subnet, for their ssh sessions in the cluster lab.
    /// A shell that sources any node's `bashrc` passes the same on through srun.
    pub fn verbs_subnet(&self, trays: u32) {
        let library = folder();
        let subnet = self.path("subnet");
        let cuda = cuda::double("").unwrap();
        for tray in 1..=trays {
            let name = format!("node{tray}");
            for rail in 0..2 {
                let lid = format!("{:#x}", 2 * tray + rail);
                self.node(&name).port(&format!("mlx5_{rail}"), "lid", &lid);
            }
            let variables =
                format!("LD_LIBRARY_PATH={library:?} VERBS_SUBNET={subnet:?} CUDA_DOUBLE={cuda:?}");
            self.write(&format!("{name}/bashrc"), format!("cd /run/node; export {variables}\n"));
        }
    }

    /// Puts the first adapters of `hosts` on one subnet, for a launcher that sources each node's `.verbs`.
    pub fn verbs_between(&self, hosts: u32) {
        let variables = format!(
            "export LD_LIBRARY_PATH={:?} VERBS_SUBNET={:?}\n",
            folder(),
            self.path("subnet")
        );
        for host in 1..=hosts {
            self.node(&format!("n{host}")).port("mlx5_0", "lid", &format!("{:#x}", host + 1));
            self.write(&format!("n{host}/.verbs"), &variables);
        }
    }

    /// Runs `fabvet probe` from the node's mlx5_0 to its mlx5_1. The loader finds the double first.
    pub fn probe_over_double(&self, node: &str, arguments: &str) -> Ran {
        let launcher = format!("env -C {{node}} LD_LIBRARY_PATH={:?}", folder());
        self.run(&format!(
            "probe {arguments} --json --allow-busy -d mlx5_0 --peer-device mlx5_1 -w {node} \
             --launcher '{launcher}' --sysfs /proc/self/cwd/sys --nvml-lib /dev/null"
        ))
    }

    /// `probe bw` from GPU memory, within one process. So the node must have one GPU.
    pub fn probe_gpu_over_double(&self, node: &str, arguments: &str) -> Ran {
        let cuda = cuda::double("").unwrap();
        let launcher = format!(
            "env -C {{node}} LD_LIBRARY_PATH={:?} CUDA_DOUBLE={cuda:?} NVML_SCENARIO=.nvml CUDA_SCENARIO=.cuda",
            folder()
        );
        self.run(&format!(
            "probe bw --memory gpu {arguments} --json -d mlx5_0 --peer-device mlx5_1 -w {node} \
             --launcher '{launcher}' --sysfs /proc/self/cwd/sys --nvml-lib {:?} --cuda-lib {cuda:?}",
            lab::nvml_double("").unwrap()
        ))
    }
}
