//! What each kind of PMU is for, in a line. sysfs does not say.

use crate::machine::Pmu;

/// By the start of the PMU's name. The first that fits applies.
#[rustfmt::skip]
const PURPOSES: &[(&str, &str)] = &[
    ("software", "Events that the kernel counts itself, such as page faults and CPU time"),
    ("tracepoint", "The kernel's tracepoints; name one as SYSTEM:EVENT"),
    ("breakpoint", "Accesses to an address; name one as mem:ADDRESS"),
    ("uprobe", "Probes in programs; name one as uprobe:PATH:FUNCTION"),
    ("kprobe", "Probes in the kernel; one that `perf probe` has added is a tracepoint"),
    ("hwmon", "A chip's sensors: temperatures, fans, voltages or power"),
    ("msr", "Free-running registers of each CPU: the time stamp, actual and nominal cycles, SMIs"),
    ("power_core", "The energy that each core uses (RAPL)"),
    ("power", "The energy that the packages, their memory and the platform use (RAPL)"),
    ("cstate_core", "The time that each core spends in each idle state"),
    ("cstate_module", "The time that each cluster of cores spends in each idle state"),
    ("cstate_pkg", "The time that each package spends in each idle state"),
    ("cpu_core", "The performance cores: instructions, branches, caches and stalls"),
    ("cpu_atom", "The efficiency cores: instructions, branches, caches and stalls"),
    ("cpu_lowpower", "The low-power cores: instructions, branches, caches and stalls"),

    ("uncore_imc_free_running", "Fixed counters of the memory controllers, which always run"),
    ("uncore_imc", "Memory controllers: reads, writes and queues of the DRAM channels"),
    ("uncore_mchbm", "Controllers of the high-bandwidth memory"),
    ("uncore_edc", "Controllers of the memory in the package (MCDRAM)"),
    ("uncore_m2hbm", "Bridges from the mesh to the high-bandwidth memory"),
    ("uncore_m2m", "Bridges from the mesh to the memory controllers"),
    ("uncore_b2cmi", "Bridges from the mesh to the memory controllers"),
    ("uncore_chacms", "The mesh stops of the last-level cache's slices"),
    ("uncore_cha", "Slices of the last-level cache, which also keep memory coherent: misses, snoops, local and remote reads"),
    ("uncore_cbox", "Slices of the last-level cache: look-ups, misses and snoops"),
    ("uncore_hac_", "The way from the cores and the graphics to memory"),
    ("uncore_ha", "Home agents, which keep memory coherent: local and remote requests"),
    ("uncore_arb", "The queue of the cores' requests to memory"),
    ("uncore_iio_free_running", "Fixed counters of the I/O stacks, which always run: the traffic of each PCIe port"),
    ("uncore_iio", "I/O stacks: the traffic between PCIe devices and the rest of the chip"),
    ("uncore_irp", "The caches that keep the reads and writes of PCIe devices coherent"),
    ("uncore_m2pcie", "Bridges from the mesh to the PCIe stacks"),
    ("uncore_r2pcie", "The bridge from the ring to the PCIe ports"),
    ("uncore_pciex", "PCIe controllers"),
    ("uncore_upi", "UPI links: the traffic between sockets"),
    ("uncore_qpi", "QPI links: the traffic between sockets"),
    ("uncore_m3upi", "Bridges from the mesh to the UPI links between sockets"),
    ("uncore_b2upi", "Bridges from the mesh to the UPI links between sockets"),
    ("uncore_r3qpi", "Bridges from the ring to the QPI links between sockets"),
    ("uncore_sbox", "Bridges between the rings of one chip"),
    ("uncore_mdf", "Bridges between the dies of one package"),
    ("uncore_b2cxl", "Bridges from the mesh to the CXL ports"),
    ("uncore_cxl", "CXL ports: the traffic of attached memory and accelerators"),
    ("uncore_pcu", "The power control unit: what limits the frequency, and idle states"),
    ("uncore_ubox", "The configuration controller: interrupts, locks and the uncore's clock"),
    ("uncore_clock", "The uncore's clock"),
    ("uncore_cncu", "The uncore's clock on the compute die"),
    ("uncore_sncu", "The uncore's clock on the system die"),
    ("uncore_type_", "Boxes that the chip announces, and that this kernel has no name for"),
    ("intel_pt", "Traces of the control flow, for perf record; it gives no counts"),
    ("intel_bts", "Traces of branches, for perf record; it gives no counts"),
    ("i915", "Intel's GPU: busy time, frequency and idle time"),
    ("xe_", "Intel's GPU: busy time, frequency and idle time"),
    ("dmar", "An IOMMU: address translation for devices"),

    ("amd_l3", "The L3 cache of each core complex: accesses, misses and their latency"),
    ("amd_df", "The Data Fabric: traffic to memory, to devices and between sockets"),
    ("amd_umc", "Memory controllers: the commands on each DRAM channel"),
    ("amd_iommu", "IOMMUs: address translation for devices"),
    ("ibs_", "Samples of single instructions, for perf record; it gives no useful counts"),

    ("arm_cmn", "The mesh between cores, memory and devices, with the system-level cache"),
    ("arm_dsu", "The cache and the bus that a cluster of cores shares"),
    ("arm_dmc", "Memory controllers: the commands on each DRAM channel"),
    ("arm_spe", "Samples of single instructions, for perf record; it gives no useful counts"),
    ("smmuv3", "IOMMUs: address translation for devices"),
    ("ali_drw", "Memory controllers: the commands on each DRAM channel"),
    ("imx8_ddr", "The memory controller: DRAM cycles and the traffic of each bus master"),
    ("imx9_ddr", "The memory controller: DRAM cycles and the traffic of each bus master"),
    ("dwc_rootport", "PCIe root ports: payload and the time in each link state"),
    ("hisi_sccl_ddrc", "Memory controllers: the commands on each DRAM channel"),
    ("hisi_sccl_l3c", "Slices of the L3 cache: accesses and hits"),
    ("hisi_sccl_hha", "Home agents, which keep memory coherent: local and remote requests"),
    ("hisi_pcie", "PCIe root ports: bandwidth and latency"),
    ("nvidia_scf", "The fabric of a socket: its cache, and traffic to local and remote memory"),
    ("nvidia_nvlink", "NVLink: the traffic from a GPU or another socket"),
    ("nvidia_pcie", "PCIe root ports: the reads and writes of devices"),

    ("nest_", "Counters outside the cores, which the chip keeps in memory"),
    ("hv_24x7", "The hypervisor's counters for each chip and core, which always run"),
    ("hv_gpci", "The hypervisor's own statistics"),
    ("cpum_sf", "Samples of instructions, for perf record; it gives no counts"),
    ("pai_", "Uses of the cryptographic and neural-network instructions"),
];

/// What `pmu` counts. A PMU that is not known gets what its files tell.
pub(super) fn purpose_of(pmu: &Pmu) -> &'static str {
    let name = pmu.base_name();

    match PURPOSES.iter().find(|(start, _)| name.starts_with(start)) {
        Some((_, purpose)) => purpose,
        None if pmu.is_core() => "The cores: instructions, branches, caches and stalls",
        None if pmu.is_uncore() => "A part of the machine outside the cores",
        None => "Events of a driver that can follow a task",
    }
}
