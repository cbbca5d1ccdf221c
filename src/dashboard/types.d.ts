// What /muster/v1/ answers, and what the dashboard's modules hand each other. Only `make lint-dashboard` reads this.

type Status = 'UP'|'STARTING'|'OUT_OF_SERVICE'|'UNKNOWN'|'DOWN';
type Counts = Partial<Record<Status, number>>;
type Query = Record<string, string|null|undefined>;
type Tone = 'good'|'busy'|'quiet'|'warn'|'bad';
type Child = Node|string|false|null|undefined|Child[];
type Attributes = Record<string, string|number|boolean|null|undefined>;

interface Application {
    name: string;
    statuses: Counts;
    instances: number;
    /** When this page saw its last instance leave. */
    emptied?: number;
}

interface Instance {
    app: string;
    id: string;
    host: string;
    ip: string;
    port: number|null;
    securePort: number|null;
    status: Status;
    reportedStatus: Status;
    override: Status|null;
    zone: string|null;
    metadata: Record<string, string>;
    lease: {ageMs: number, durationMs: number, late: boolean};
}

interface FullInstance extends Instance {
    links: Record<'home'|'status'|'health'|'secureHealth', string|null>;
    vip: string|null;
    secureVip: string|null;
    registered: number;
    statusRule: 'reported'|'override'|'group'|'check'|'rule';
}

interface Change {
    time: number;
    type: 'registered'|'updated'|'cancelled'|'evicted'|'rule'|'guard';
    app: string|null;
    id: string|null;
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
    node: {id: string, version: string, ready: boolean, started: number, environment?: string, datacenter?: string};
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
    done: string;
    method: string;
    /** What follows the instance's own path. */
    suffix?: string;
    dangerous?: boolean;
}
