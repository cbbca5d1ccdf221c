// What /muster/v1/ answers, and what the dashboard's modules hand each other. Only `make lint-dashboard` reads this.

type Status = 'UP'|'STARTING'|'OUT_OF_SERVICE'|'UNKNOWN'|'DOWN';
type Counts = Partial<Record<Status, number>>;
type Query = Record<string, string|null|undefined>;
type Tone = 'good'|'busy'|'quiet'|'warn'|'bad';
type Child = Node|string|false|null|undefined|Child[];
type Attributes = Record<string, string|number|boolean|null|undefined>;
type CheckState = 'passing'|'failing'|'doubted'|'skipped';

interface Tally {
    statuses: Counts;
    instances: number;
}

interface Application extends Tally {
    name: string;
    late?: number;
    /** How its last instance left, if it has none. */
    departure?: Change;
}

interface Field {
    name: string;
    values: (Tally&{value: string})[];
    others: number;
    without: number;
}

interface Census extends Tally {
    by: Field[];
}

interface Target {
    app: string;
    id: string;
}

interface Instance extends Target {
    host: string;
    ip: string;
    port: number|null;
    securePort: number|null;
    status: Status;
    statusSince: number;
    statusRule: 'reported'|'override'|'group'|'check'|'rule';
    reportedStatus: Status;
    override: Status|null;
    zone: string|null;
    metadata: Record<string, string>;
    ownMetadata?: Record<string, string>;
    lease: {ageMs: number, durationMs: number, late: boolean, restored: boolean};
}

interface FullInstance extends Instance {
    links: Record<'home'|'status'|'health'|'secureHealth', string|null>;
    vip: string|null;
    secureVip: string|null;
    registered: number;
    lastHeartbeat: number;
    statusBy: {author: string|null, reason: string|null}|null;
    rules: string[];
    check: Check|null;
}

interface Check {
    name: string;
    state: CheckState;
    since: number;
    node: string|null;
    error: string|null;
}

interface Caller {
    id: string;
    name: string|null;
    address: string;
    user: string|null;
    agent: string|null;
    protocol?: 'eureka'|'dns'|'consul'|'envoy';
    live: boolean;
    only: string|null;
    intervalMs: number;
    lastFetch: number;
    behind: number;
}

interface CallerPage {
    callers: Caller[];
    next: string|null;
    unreachable: string[];
}

interface Reach {
    safe: boolean;
    safeAt: number;
    status: Status|null;
    reason: string|null;
    waitingCount: number;
    waiting: Caller[];
}

interface RuleRequest {
    match: {metadata?: Record<string, string>};
    status: 'OUT_OF_SERVICE'|null;
    metadata: Record<string, string>;
}

interface Rule extends RuleRequest {
    name: string;
    reason: string|null;
    user: string|null;
    since: number;
    until: number|null;
    matched: number;
}

interface RuleList {
    rules: Rule[];
    notFollowing: {url: string}[];
}

interface RuleOutcome extends Rule {
    instances: (Target&{host: string, status: Status})[];
    up: number;
    emptied: string[];
    notFollowing: {url: string}[];
}

interface Identity {
    user: string|null;
    mayWrite: boolean;
    mayOperate: boolean;
}

interface Change {
    time: number;
    type: 'registered'|'updated'|'cancelled'|'evicted'|'rule'|'guard';
    app: string|null;
    id: string|null;
    host: string|null;
    ip: string|null;
    status: Status|null;
    rule: string|null;
    author: string|null;
    authorAddress: string|null;
    node: string|null;
    reason: string|null;
    requested: number|null;
    origin: string;
    address: string|null;
    user: string|null;
    cause: string;
    lastHeartbeat: number|null;
}

interface Peer {
    url: string;
    kind: 'muster'|'eureka'|'unknown';
    state: 'up'|'down';
    downSince: number|null;
    lastSuccess: number|null;
    lastError: string|null;
    queued: number;
    lagMs: number;
}

interface Guard {
    holding: boolean;
    late: number;
    leases: number;
    until: number|null;
}

interface Cluster {
    node: {
        id: string; name: string; version: string; ready: boolean; started: number;
        environment?: string;
        datacenter?: string; health: {store?: {details?: {error: string}}};
    };
    checks: Record<CheckState, number>;
    callers: {intervalMs: number, cacheAllowanceMs: number};
    guard: Guard;
    peers: Peer[];
}

interface Task {
    name: string;
    intervalMs: number;
    delayMs: number;
    successes: number;
    timeouts: number;
    rejections: number;
    failures: number;
    lastError: string|null;
}

interface Activity {
    intervalMs: number;
    samples: {time: number, instances: number, up: number, renewals: number}[];
}

/** What follows the `#` of the page's URL, decoded. */
interface Route {
    path: string[];
    query: Record<string, string>;
}

/** What is loaded for every view. */
interface Summary {
    cluster: Cluster;
    identity: Identity;
    /** By application, host and zone. Null if no heartbeat is late. */
    late: Census|null;
    /** Troubled ones first. Empty while the node is starting. */
    apps: Application[];
    /** Where to watch from. Null while the node is starting. */
    cursor: string|null;
}

interface View {
    title: string;
    content: Child;
}

interface Action {
    label: string;
    question: string;
    effect: string;
    /** A name, and a line below it. */
    subject?: [string, string];
    dangerous?: boolean;
    /** What else to know before confirming. */
    advice?: () => Promise<Child>;
    /** Gives the words for its success. */
    send: (reason: string) => Promise<Child>;
    /** How things stand, for when no answer came. */
    state: () => Promise<string>;
}
