//! Lays out the routing tree of a network from left to right, including loops and parents that were not captured.

use std::collections::{BTreeMap, BTreeSet};

use dissector::Address;
use serde::Serialize;
use tests_engine::report::NodeReport;

/// A larger diagram is not readable.
const MAX_NODE_COUNT: usize = 300;
// Dimensions in CSS pixels.
const CARD_WIDTH: f64 = 122.0;
const CARD_HEIGHT: f64 = 40.0;
const ROW_PITCH: f64 = CARD_HEIGHT + 12.0;
const COLUMN_PITCH: f64 = CARD_WIDTH + 76.0;

#[derive(Serialize)]
pub(crate) struct TreeLayout {
    #[serde(rename = "card")]
    card_size: [f64; 2],
    /// The minimum distance between the centres of two cards in one column.
    #[serde(rename = "row")]
    row_pitch: f64,
    #[serde(rename = "places")]
    positions: Vec<NodePosition>,
    /// The number of nodes beyond `MAX_NODE_COUNT`.
    #[serde(rename = "left_out")]
    omitted_count: usize,
}

/// The centre of a node's card.
#[derive(Serialize)]
struct NodePosition {
    address: Address,
    x: f64,
    y: f64,
}

impl TreeLayout {
    pub fn new<'a>(nodes: impl Iterator<Item = &'a NodeReport>) -> Self {
        let routed_nodes = nodes.filter(|node| node.parent.is_some() || node.root == Some(true));
        let parents = routed_nodes.map(|node| (node.address, node.parent)).collect();
        let mut forest = build_spanning_forest(&parents);
        let omitted_count = forest.len().saturating_sub(MAX_NODE_COUNT);
        forest.truncate(MAX_NODE_COUNT);
        let positions = compute_positions(&forest);
        Self { card_size: [CARD_WIDTH, CARD_HEIGHT], row_pitch: ROW_PITCH, positions, omitted_count }
    }
}

/// A node of a forest that is stored as a list, in which each parent precedes its children.
struct ForestNode {
    address: Address,
    parent_index: Option<usize>,
    depth: u32,
}

/// Lists the nodes breadth first from the roots, followed by each component that has a loop instead of a root.
fn build_spanning_forest(parents: &BTreeMap<Address, Option<Address>>) -> Vec<ForestNode> {
    let get_parent = |address| parents.get(&address).copied().flatten();
    let mut unvisited: BTreeSet<Address> = parents.keys().chain(parents.values().flatten()).copied().collect();
    let mut children: BTreeMap<Option<Address>, Vec<Address>> = BTreeMap::new();
    for &address in &unvisited {
        children.entry(get_parent(address)).or_default().push(address);
    }
    let mut roots = children.remove(&None).unwrap_or_default();
    let mut forest = Vec::new();
    loop {
        let mut index = forest.len();
        forest.extend(roots.into_iter().map(|address| ForestNode { address, parent_index: None, depth: 0 }));
        while let Some(&ForestNode { address, depth, .. }) = forest.get(index) {
            unvisited.remove(&address);
            // The filter removes the edge that closes a loop.
            let addresses =
                children.get(&Some(address)).into_iter().flatten().filter(|child| unvisited.contains(child));
            forest.extend(addresses.map(|&address| ForestNode {
                address,
                parent_index: Some(index),
                depth: depth + 1,
            }));
            index += 1;
        }
        let Some(&(mut address)) = unvisited.first() else { return forest };
        // The first ancestor that repeats is on the loop, so the whole component descends from it.
        let mut ancestors = BTreeSet::new();
        while ancestors.insert(address) {
            address = get_parent(address).unwrap_or(address);
        }
        roots = vec![address];
    }
}

/// Assigns one row to each leaf and centres each node on the rows of its leaves, so that subtrees cannot overlap.
fn compute_positions(forest: &[ForestNode]) -> Vec<NodePosition> {
    let mut row_counts = vec![0_u32; forest.len()];
    for (index, node) in forest.iter().enumerate().rev() {
        row_counts[index] = row_counts[index].max(1);
        if let Some(parent_index) = node.parent_index {
            row_counts[parent_index] += row_counts[index];
        }
    }
    // The first unassigned row in the subtree of each node. The key `None` is for the roots.
    let mut next_rows: BTreeMap<Option<usize>, u32> = BTreeMap::new();
    let mut positions = Vec::with_capacity(forest.len());
    for (index, (node, row_count)) in forest.iter().zip(row_counts).enumerate() {
        let next_row = next_rows.entry(node.parent_index).or_default();
        let first_row = *next_row;
        *next_row += row_count;
        next_rows.insert(Some(index), first_row);
        let centre_row = f64::from(first_row) + f64::from(row_count - 1) / 2.0;
        positions.push(NodePosition {
            address: node.address,
            x: f64::from(node.depth) * COLUMN_PITCH + CARD_WIDTH / 2.0,
            y: centre_row * ROW_PITCH + CARD_HEIGHT / 2.0,
        });
    }
    positions
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each link is the short address of a child and of its parent.
    fn build_layout(links: impl IntoIterator<Item = (u16, u16)>) -> TreeLayout {
        let build_node = |(child, parent)| NodeReport {
            address: Address::Short(child),
            parent: Some(Address::Short(parent)),
            ..NodeReport::default()
        };
        TreeLayout::new(links.into_iter().map(build_node).collect::<Vec<_>>().iter())
    }

    fn find_position(layout: &TreeLayout, address: u16) -> &NodePosition {
        layout.positions.iter().find(|position| position.address == Address::Short(address)).unwrap()
    }

    fn assert_no_overlap(layout: &TreeLayout) {
        for (index, first) in layout.positions.iter().enumerate() {
            for second in &layout.positions[..index] {
                assert_ne!(first.address, second.address);
                assert!((first.x - second.x).abs() >= CARD_WIDTH || (first.y - second.y).abs() >= ROW_PITCH);
            }
        }
    }

    #[test]
    fn children_are_right_of_their_parent_even_if_it_was_not_captured() {
        let layout = build_layout([(2, 1), (3, 1), (4, 3)]);
        let [root, upper, lower, leaf] = [1, 2, 3, 4].map(|address| find_position(&layout, address));
        assert!(root.x < upper.x && upper.x == lower.x && lower.x < leaf.x);
        assert_eq!((root.y, leaf.y), (upper.y.midpoint(lower.y), lower.y));
        assert_no_overlap(&layout);
    }

    #[test]
    fn loops_are_laid_out() {
        let layout = build_layout([(1, 2), (2, 3), (3, 1), (4, 4)]);
        assert_eq!(layout.positions.len(), 4);
        assert_no_overlap(&layout);
    }

    #[test]
    fn descendants_of_a_loop_are_right_of_their_parent() {
        let layout = build_layout([(1, 2), (2, 8), (8, 9), (9, 8)]);
        let [leaf, parent, loop_node] = [1, 2, 8].map(|address| find_position(&layout, address).x);
        assert!(loop_node < parent && parent < leaf);
        assert_no_overlap(&layout);
    }

    #[test]
    fn every_parent_assignment_of_five_nodes_is_laid_out_without_overlap() {
        // The parents 5 and 6 have no parent, so they are roots.
        for assignment in 0..7_u16.pow(5) {
            let links = [0, 1, 2, 3, 4].map(|child| (child, assignment / 7_u16.pow(child.into()) % 7));
            let addresses: BTreeSet<_> = links.iter().flat_map(|&(child, parent)| [child, parent]).collect();
            let layout = build_layout(links);
            assert_eq!(layout.positions.len(), addresses.len(), "{links:?}");
            assert_no_overlap(&layout);
        }
    }

    #[test]
    fn a_tree_of_1000_nodes_keeps_the_nodes_nearest_its_root() {
        let layout = build_layout((2..=1000).map(|child| (child, child / 2)));
        assert_eq!((layout.positions.len(), layout.omitted_count), (MAX_NODE_COUNT, 1000 - MAX_NODE_COUNT));
        assert!(layout.positions.iter().all(|position| position.address <= Address::Short(MAX_NODE_COUNT as u16)));
        assert_no_overlap(&layout);
    }
}
