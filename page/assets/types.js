// The types of the JSON that the page reads. `slotwise schema report|stats|packet` prints the full schemas.

/**
 * @typedef {"none" | "pass" | "warn" | "inconclusive" | "fail" | "error"} Verdict
 *
 * @typedef {{node?: string, site?: string, verdict: Verdict, waived: boolean, waiver_reason?: string, count: number,
 *   frames: number[], related_frames?: number[], message: string, wireshark_filter: string}} Finding
 * @typedef {{id: string, clause: string, level: string, summary: string, verdict: Verdict, checked: number,
 *   habit: boolean, findings: Finding[], skipped?: {count: number, reason: string}[]}} Rule
 *
 * @typedef {{slot: number, channel: number, origin: "announced" | "negotiated" | "autonomous", options: number,
 *   frames: number, peer?: string}} Cell
 * @typedef {{node: string, slot: number, frames: number, channel?: number}} UnscheduledTransmission
 * @typedef {{frame: number, time_us: number, from: string, text: string}} Message
 * @typedef {{requester: string, responder: string, messages: Message[]}} Transaction
 * @typedef {{tsch: boolean, restarts: number, hopping_sequence: number[], cells: Cell[],
 *   stray: UnscheduledTransmission[], transactions: Transaction[], site?: string, pan?: number,
 *   slot_length_us?: number, slotframe_length?: number, sniffer_loss?: number, clock_uncertainty_us?: number}} Network
 *
 * @typedef {"synchronised_us" | "secured_us" | "parent_us" | "route_us" | "cell_us" | "data_us"} Stage
 * @typedef {{address: string, frames: number, cells: Cell[],
 *   join: Partial<Record<Stage, number>> & {diagnosis?: string},
 *   parents: {time_us: number, frame: number, parent: string}[], name?: string, site?: string, pan?: number,
 *   short_address?: string, ipv6?: string, root?: boolean, parent?: string, rank?: number, time_source?: string,
 *   retransmission_rate?: number, drift_ppm?: number}} NodeReport
 *
 * @typedef {{step: string, text: string, verdict: Verdict, frames: number[], from?: string, to?: string,
 *   message?: string}} Step
 * @typedef {{id: string, title: string, verdict: Verdict, requested: boolean, message?: string,
 *   exchanges: Partial<Record<Verdict, number>>, site?: string, roles: Record<string, string>, steps: Step[],
 *   summaries?: TestSummary[], runs?: Run[]}} Test
 * @typedef {{node?: string, site?: string, verdict: Verdict, message: string}} TestSummary
 * @typedef {{state: string, verdict: Verdict, site?: string, roles: Record<string, string>, message?: string}} Run
 * @typedef {{test: string, site?: string, nodes: string[], verdict: Verdict}} MatrixEntry
 *
 * @typedef {{frames: number, start_us: number, end_us: number, damaged: number, foreign: number, unread: number,
 *   truncated: number, duplicates: number, dropped: number, coverage?: number, kinds: Record<string, number>,
 *   notes: string[], sources: string[], sites?: {name: string, start_us: number, end_us: number}[]}} Capture
 * @typedef {{verdict: Verdict, obstacles?: string[], capture: Capture, networks: Network[], nodes: NodeReport[],
 *   version: string, rules: Rule[], tests: Test[], matrix?: MatrixEntry[]}} Report
 *
 * @typedef {{number: number, time_us: number, kind: string, summary: string, raw: string,
 *   radio?: {channel?: number, site?: number}, tsch?: {asn?: number}, mac?: {sender?: string, dst?: string},
 *   errors?: object[]}} Packet
 *
 * @typedef {{network: number, biased_by: string[]}} BiasedRow
 * @typedef {{min: number, mean: number, max: number}} RssiSummary
 * @typedef {{network: number, restarts: number, replaced: boolean, frames: number, start_us: number, end_us: number,
 *   biases: {cause: string, message: string}[], site?: string, pan?: number, sniffer_loss?: number}} NetworkStatistics
 * @typedef {BiasedRow & {src: string, dst: string, frames: number, retransmissions?: number,
 *   retransmission_rate?: number, acked?: number, loss?: number, rssi_dbm?: RssiSummary}} LinkStatistics
 * @typedef {BiasedRow & {src: string, dst: string, sent: number, delivered?: number, unconfirmed?: number,
 *   in_flight?: number, delivery_ratio?: number, latency_us?: {p50: number, p95: number, max: number}}} FlowStatistics
 * @typedef {BiasedRow & {address: string, frames: number, received?: number, forwarded?: number,
 *   forwarding_ratio?: number, parent_changes?: number, drift_ppm?: number, duty_cycle?: number,
 *   transmit_duty_cycle?: number, rssi_dbm?: RssiSummary}} NodeStatistics
 * @typedef {BiasedRow & {channel: number, frames: number, ack_requests: number, lost?: number,
 *   loss?: number}} ChannelStatistics
 * @typedef {{warnings: string[], networks: NetworkStatistics[], links: LinkStatistics[], flows: FlowStatistics[],
 *   nodes: NodeStatistics[], channels: ChannelStatistics[]}} Statistics
 *
 * @typedef {{address: string, x: number, y: number}} NodePosition The centre of a node's card.
 * @typedef {{card: [number, number], row: number, places: NodePosition[], left_out: number}} TreeLayout
 * @typedef {{report: Report, statistics: Statistics, trees: TreeLayout[], packets: Packet[],
 *   shortened: boolean}} View
 *
 * @typedef {{id: number, test: string, step: string, kind: "stimulus" | "verify", text: string,
 *   actor: string | null, roles: Record<string, string>}} Prompt
 * @typedef {{id: string, title: string, setup: string, references: string[], roles: string[],
 *   state: "idle" | "running" | "finished" | "skipped" | "aborted", verdict: Verdict}} TestStatus
 * @typedef {{tests: TestStatus[], selected: string | null, step: string | null, prompt: Prompt | null,
 *   running?: {site?: string, prompt: Prompt | null}[],
 *   roles: Record<string, string>}} Status
 * @typedef {{name: string, site: string, state: "waiting" | "live" | "silent" | "closed", frames: number,
 *   dropped: number, channel: number | null, last_frame_age_ms: number | null, detail: string | null}} Agent
 * @typedef {{epoch: string | null, frames: number, finished: boolean, agents: Agent[], status: Status}} Session
 *
 * @typedef {Node | string | number | false | null | undefined} Leaf
 * @typedef {Leaf | (Leaf | (Leaf | Leaf[])[])[]} Content The children of an element. Strings become text nodes.
 * @typedef {{id: string, title: string, render: () => Content, count?: () => number}} Tab
 */

export {};
