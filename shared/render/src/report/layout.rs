//! Places a directed graph in columns, so that every edge runs left to right and crosses no node.

use std::collections::BTreeMap;

pub const NODE_WIDTH: usize = 208;
pub const NODE_HEIGHT: usize = 46;
const COLUMN_GAP: usize = 56;
const ROW_GAP: usize = 12;
/// The height of a gap that edges pass through.
const LANE_HEIGHT: usize = 2;

#[derive(Clone, Copy)]
pub struct Point {
    pub x: usize,
    pub y: usize,
}

#[derive(Default)]
pub struct Layout {
    /// Top left corners. Nodes in or after a cycle have no place.
    pub nodes: BTreeMap<usize, Point>,
    /// Each piece of an edge, from its left end to its right.
    pub curves: Vec<Curve>,
    pub width: usize,
    pub height: usize,
}

pub struct Curve {
    pub source: usize,
    pub from: Point,
    pub to: Point,
    /// Whether it ends at a node, rather than leading into a lane.
    pub arrives: bool,
}

impl Layout {
    /// `upstreams` has every node as a key.
    pub fn new(upstreams: &BTreeMap<usize, Vec<usize>>) -> Self {
        let mut layout = Self::default();
        // Where each node's edges leave the last column: from the node itself or from its lane.
        let mut exits = BTreeMap::<usize, Point>::new();
        for x in (0..).map(|column| column * (NODE_WIDTH + COLUMN_GAP)) {
            let unplaced = upstreams.iter().filter(|(node, _)| !layout.nodes.contains_key(node));
            let (ready, later): (Vec<_>, Vec<_>) =
                unplaced.partition(|(_, sources)| sources.iter().all(|source| exits.contains_key(source)));
            if ready.is_empty() {
                break;
            }
            let lanes =
                exits.keys().filter(|source| later.iter().any(|(_, sources)| sources.contains(source)));
            let lanes = lanes.map(|source| (*source, std::slice::from_ref(source), false));
            let nodes = ready.iter().map(|(node, sources)| (**node, sources.as_slice(), true));
            let level = |sources: &[usize]| {
                sources.iter().map(|source| exits[source].y).sum::<usize>() / sources.len().max(1)
            };
            let mut column: Vec<_> = nodes.chain(lanes).collect();
            column.sort_by_key(|(_, sources, _)| level(sources));

            let (mut free, mut next_exits) = (0, BTreeMap::new());
            for (node, sources, is_node) in column {
                let height = if is_node { NODE_HEIGHT } else { LANE_HEIGHT };
                let y = level(sources).saturating_sub(height / 2).max(free);
                let entry = Point { x, y: y + height / 2 };
                let curves = sources.iter().map(|source| Curve {
                    source: *source,
                    from: exits[source],
                    to: entry,
                    arrives: is_node,
                });
                layout.curves.extend(curves);
                if is_node {
                    layout.nodes.insert(node, Point { x, y });
                }
                next_exits.insert(node, Point { x: x + NODE_WIDTH, ..entry });
                layout.height = layout.height.max(y + height);
                free = y + height + ROW_GAP;
            }
            (exits, layout.width) = (next_exits, x + NODE_WIDTH);
        }
        layout
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edge_that_skips_a_column_passes_beside_its_node() {
        let layout = Layout::new(&[(0, vec![]), (1, vec![0]), (2, vec![0, 1])].into());
        let [first, second, third] = [0, 1, 2].map(|node| layout.nodes[&node]);
        assert!(first.x < second.x && second.x < third.x);
        let lane = layout.curves.iter().find(|curve| !curve.arrives).unwrap().to;
        assert_eq!(lane.x, second.x);
        assert!(!(second.y..=second.y + NODE_HEIGHT).contains(&lane.y));
        assert_eq!(layout.curves.iter().filter(|curve| curve.arrives).count(), 3);
    }

    #[test]
    fn a_cycle_is_left_out() {
        let layout = Layout::new(&[(0, vec![]), (1, vec![0, 2]), (2, vec![1])].into());
        assert_eq!(layout.nodes.into_keys().collect::<Vec<_>>(), [0]);
    }
}
