//! Gathers what a program says about its partitions, to decide at the end whether it says what each of them does.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::callees::Symbols;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::sharding::Mesh;
use crate::import::xla_common::syntax::{Attribute, Operation, ValueId};
use crate::ir::ensure;
use crate::ops::Devices;

pub(super) struct Partitioning<'p> {
    symbols: &'p Symbols<'p>,
    devices: Devices,
    /// Whether a map has said what each partition does.
    has_map: bool,
    /// Whether a collective joins partitions, as in a program that was written for one of them.
    communicates: bool,
    /// Whether a partition asks which one it is.
    tells_devices_apart: bool,
    /// Whether any sharding gives a device less than a whole tensor.
    is_split: bool,
    /// The axes of the maps' meshes, and whether some map covers each.
    mapped_axes: BTreeMap<&'p str, bool>,
    /// GSPMD annotates a global tensor with its sharding before it enters a map.
    tilings: FxHashMap<ValueId, &'p str>,
}

impl<'p> Partitioning<'p> {
    pub fn new(symbols: &'p Symbols<'p>, devices: Devices) -> Self {
        Self {
            symbols,
            devices,
            has_map: false,
            communicates: false,
            tells_devices_apart: false,
            is_split: false,
            mapped_axes: BTreeMap::new(),
            tilings: FxHashMap::default(),
        }
    }

    pub fn devices(&self) -> Devices {
        self.devices
    }

    /// Looks a mesh up, if it is given by its name.
    pub fn mesh(&self, mesh: &'p Attribute<'p>) -> Result<&'p Mesh<'p>> {
        match mesh.text().and_then(|name| self.symbols.get(name)?.get("mesh")).unwrap_or(mesh) {
            Attribute::Mesh(mesh) => Ok(mesh),
            _ => Err(Diagnostic::new("its mesh is not defined")),
        }
    }

    pub fn check_devices(&self, mesh: &Mesh<'_>) -> Result<()> {
        let (devices, partitions) = (mesh.devices()?.len(), self.devices.partitions);
        ensure!(
            devices == partitions || mesh.axes.is_empty(),
            "its mesh has {devices} devices, but the program has {partitions}"
        );
        Ok(())
    }

    pub fn note_map(&mut self) {
        self.has_map = true;
    }

    /// Notes an axis of a map's mesh, and whether that map covers it.
    pub fn note_axis(&mut self, axis: &'p str, is_covered: bool) {
        *self.mapped_axes.entry(axis).or_default() |= is_covered;
    }

    /// Notes a collective that joins partitions.
    pub fn note_collective(&mut self) {
        self.communicates = true;
    }

    pub fn note_partition_id(&mut self) {
        self.tells_devices_apart = true;
    }

    pub fn note_tiling(&mut self, global: ValueId, tiling: &'p str) {
        self.tilings.insert(global, tiling);
    }

    pub fn tiling_of(&self, global: ValueId) -> Option<&'p str> {
        self.tilings.get(&global).copied()
    }

    /// Takes note of an attribute if it is a sharding.
    pub fn note_sharding(&mut self, name: &str, value: &'p Attribute<'p>) {
        if matches!(name, "sharding" | "sdy.sharding" | "mhlo.sharding" | "in_shardings" | "out_shardings") {
            self.is_split |= self.splits(value);
        }
    }

    /// Whether a sharding gives some device less than the whole tensor.
    fn splits(&self, sharding: &'p Attribute<'p>) -> bool {
        match sharding {
            Attribute::Unit => false,
            Attribute::Array(each) => each.iter().any(|sharding| self.splits(sharding)),
            Attribute::Sharding(sharding) => {
                let sizes = self.mesh(&sharding.mesh).map_or(&[][..], |mesh| &mesh.axes);
                let mut axes = sharding.dimensions.iter().flatten().chain(&sharding.unreduced);
                axes.any(|axis| !sizes.contains(&(axis.name, 1)))
            }
            other => other.text().is_none_or(|text| text.contains("devices") || text.contains("unreduced")),
        }
    }

    /// Refuses a program that leaves it to XLA to say what each partition does.
    pub fn settle(&mut self, module: &Operation<'_>) -> Result<()> {
        // The JAX plugin sets this, to have every device compute all that no map divides among them.
        if module.get("thunkrt.replicate").is_some() {
            return Ok(());
        }
        let Partitioning { has_map, communicates, tells_devices_apart, is_split, .. } = *self;
        let partitions = self.devices.partitions;
        let cause = match self.mapped_axes.iter().find(|(_, is_manual)| !**is_manual) {
            Some((axis, _)) => format!("no map covers the axis \"{axis}\" of its mesh"),
            None if partitions <= 1 || has_map || communicates && !is_split => return Ok(()),
            None if communicates => "it has collectives, but no map that gives each device its shard".to_owned(),
            None if is_split || tells_devices_apart => {
                format!("it is for {partitions} devices but does not say what each does")
            }
            None => {
                // Every partition would compute the same, so one is enough.
                self.devices.partitions = 1;
                return Ok(());
            }
        };
        Err(Diagnostic::new(format!(
            "the program needs automatic partitioning, which is not supported: {cause}. \
             Write the parallel part with `jax.shard_map` over every axis, or export for one device"
        )))
    }
}
