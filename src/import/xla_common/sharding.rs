//! Meshes of devices, and the ways that tensors and collectives are laid over them.

use super::cursor::{Cursor, ROUND, SQUARE};
use super::syntax::Attribute;
use crate::diagnostic::Diagnostic;
use crate::diagnostic::limits::MAX_DEVICES;
use crate::tensor::BinaryOp;

/// For each dimension of a tensor, the axes that it is split along, outermost first.
pub(in crate::import) type DimensionSplits<'a> = Vec<Vec<MeshAxis<'a>>>;

#[derive(Clone, Debug, Default)]
pub(in crate::import) struct Mesh<'a> {
    /// Names and sizes, outermost first.
    pub axes: Vec<(&'a str, i64)>,
    /// The device at each position. Empty means that they count up.
    pub device_ids: Vec<i64>,
}

/// An axis of a mesh, or a factor of one.
#[derive(Clone, Copy, Debug)]
pub(in crate::import) struct MeshAxis<'a> {
    pub name: &'a str,
    /// The product of the more major factors, and the size of this one.
    pub part: Option<(i64, i64)>,
}

#[derive(Debug)]
pub(in crate::import) struct Sharding<'a> {
    /// A mesh or its symbol.
    pub mesh: Attribute<'a>,
    pub dimensions: DimensionSplits<'a>,
    /// The axes along which each device holds only a partial result.
    pub unreduced: Vec<MeshAxis<'a>>,
    /// What makes the whole of those results.
    pub reduction: BinaryOp,
}

/// The reductions of partial results, in the order of their codes.
pub(in crate::import) const REDUCTIONS: [(&str, BinaryOp); 3] =
    [("sum", BinaryOp::Add), ("max", BinaryOp::Maximum), ("min", BinaryOp::Minimum)];

/// Groups of the devices that differ only along some axes.
#[derive(Debug)]
pub(in crate::import) struct MeshGroups<'a> {
    /// A mesh or its symbol.
    pub mesh: Attribute<'a>,
    pub axes: Vec<MeshAxis<'a>>,
}

impl Mesh<'_> {
    /// The device at each position.
    pub fn devices(&self) -> Result<Vec<u32>, Diagnostic> {
        let count = self.axes.iter().try_fold(1i64, |count, &(_, size)| count.checked_mul(size).filter(|_| size > 0));
        let count = count.filter(|&count| count <= MAX_DEVICES as i64);
        let count = count.ok_or_else(|| Diagnostic::new(format!("a mesh must have 1 to {MAX_DEVICES} devices")))?;
        let mut sorted = self.device_ids.clone();
        sorted.sort_unstable();
        match &self.device_ids[..] {
            [] => Ok((0..count as u32).collect()),
            ids if sorted.into_iter().eq(0..count) => Ok(ids.iter().map(|&id| id as u32).collect()),
            _ => Err(Diagnostic::new("a mesh must list each of its devices once")),
        }
    }

    /// The groups of devices that differ only along `axes`, each ordered by its coordinates on them.
    pub fn groups(&self, axes: &[MeshAxis<'_>]) -> Result<Vec<Vec<u32>>, Diagnostic> {
        let devices = self.devices()?;
        let spans = axes.iter().map(|axis| self.span(axis)).collect::<Result<Vec<_>, _>>()?;
        let repeated = || Diagnostic::new("a sharding uses an axis of its mesh twice");
        let mut offsets = vec![0];
        for &(size, stride) in &spans {
            if offsets.len() * size > devices.len() {
                return Err(repeated());
            }
            offsets = offsets.iter().flat_map(|offset| (0..size).map(move |step| offset + step * stride)).collect();
        }
        let firsts = (0..devices.len()).filter(|first| spans.iter().all(|(size, stride)| first / stride % size == 0));
        let group = |first| offsets.iter().map(|offset| devices.get(first + offset).copied()).collect();
        let groups: Option<Vec<Vec<u32>>> = firsts.map(group).collect();
        groups.filter(|groups| groups.len() * offsets.len() == devices.len()).ok_or_else(repeated)
    }

    /// The size of an axis and the distance between neighbours along it, in a mesh whose sizes have been checked.
    fn span(&self, axis: &MeshAxis<'_>) -> Result<(usize, usize), Diagnostic> {
        let unknown = || Diagnostic::new(format!("the mesh has no axis \"{}\" of that size", axis.name));
        let position = self.axes.iter().position(|(name, _)| *name == axis.name).ok_or_else(unknown)?;
        let whole = self.axes[position].1;
        let inner: i64 = self.axes[position + 1..].iter().map(|(_, size)| size).product();
        let (before, size) = axis.part.unwrap_or((1, whole));
        let outer = before.checked_mul(size).filter(|&outer| before > 0 && size > 0 && whole % outer == 0);
        Ok((size as usize, (inner * whole / outer.ok_or_else(unknown)?) as usize))
    }
}

/// The axis that stands for a position in a list of sizes.
fn numbered_axis(position: usize) -> MeshAxis<'static> {
    const NAMES: &str = "0123456789abcdefghijklmnopqrstuvwxyz";
    MeshAxis { name: NAMES.get(position..=position.min(NAMES.len())).unwrap_or_default(), part: None }
}

fn numbered_mesh(sizes: &[i64], device_ids: Vec<i64>) -> Mesh<'static> {
    Mesh {
        axes: sizes.iter().enumerate().map(|(position, &size)| (numbered_axis(position).name, size)).collect(),
        device_ids,
    }
}

/// Reads XLA's short form of a list of devices, such as `<=[2,2]T(1,0)`: a count that is reshaped and transposed.
pub(in crate::import) fn counted_devices(cursor: &mut Cursor<'_>) -> Result<Vec<i64>, Diagnostic> {
    cursor.expect("<=")?;
    let sizes: Vec<i64> = cursor.list(SQUARE, Cursor::integer)?;
    let axes: Vec<_> = match cursor.eat("T") {
        true => cursor.list(ROUND, |cursor| Ok(numbered_axis(cursor.integer()? as usize)))?,
        false => (0..sizes.len()).map(numbered_axis).collect(),
    };
    let groups = numbered_mesh(&sizes, Vec::new()).groups(&axes).map_err(|fault| cursor.error(fault.message))?;
    Ok(groups.into_iter().flatten().map(i64::from).collect())
}

/// Reads the GSPMD sharding of a tensor of `rank` dimensions, such as `{devices=[4,1]<=[4]}`, as JAX 0.6 writes it.
pub(in crate::import) fn tiling(text: &str, rank: usize) -> Option<(DimensionSplits<'static>, Mesh<'static>)> {
    let mut cursor = Cursor::new(text);
    cursor.expect("{").ok()?;
    if cursor.eat_word("replicated") || cursor.eat_word("maximal") {
        return Some((vec![Vec::new(); rank], Mesh::default()));
    }
    cursor.expect_word("devices").and_then(|()| cursor.expect("=")).ok()?;
    let tiles: Vec<i64> = cursor.list(SQUARE, Cursor::integer).ok()?;
    let mut devices = if cursor.at("<") { counted_devices(&mut cursor).ok()? } else { vec![cursor.integer().ok()?] };
    while cursor.eat(",") {
        devices.push(cursor.integer().ok()?);
    }
    let is_whole = tiles.len() == rank + usize::from(cursor.eat_word("last_tile_dim_replicate"));
    // Anything else that follows makes some devices manual or unreduced.
    (is_whole && (cursor.at("}") || cursor.at_word("metadata")))
        .then(|| ((0..rank).map(|position| vec![numbered_axis(position)]).collect(), numbered_mesh(&tiles, devices)))
}
