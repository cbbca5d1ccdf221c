// What surrounds every view: the sections, the state of the connection, notices and the footer.
import {actionButton, releaseButton} from './actions.js';
import {messageOf, now} from './api.js';
import {guardInWords} from './cluster.js';
import {byId, h, patch} from './dom.js';
import {badge} from './parts.js';
import {href} from './routes.js';
import {isTroubled} from './summary.js';
import {dateAndTime, duration} from './words.js';

let lastContact = 0;
let lastTitle = 'Muster';

/**
 * @param {Route} route
 * @param {Cluster} [cluster]
 */
export function showSections({path: [first = 'apps']}, cluster) {
    const section = first === 'new-rule' ? 'rules' : first;
    /** @type {[string, string, boolean?][]} */
    const sections = [
        ['apps', 'Overview'],
        ['instances', 'Instances'],
        ['callers', 'Callers'],
        ['checks', 'Checks', cluster && cluster.checks.failing + cluster.checks.doubted > 0],
        ['rules', 'Rules'],
        ['history', 'History'],
        ['cluster', 'Cluster', cluster && (cluster.guard.holding || cluster.peers.some(peer => peer.state === 'down'))],
    ];
    const links = sections.map(([name, label, unwell]) => {
        const flag = unwell && h('span.flag', [], {role: 'img', 'aria-label': 'needs attention'});
        return h('a', [label, flag],
            {'href': href(name === 'apps' ? [] : [name]), 'aria-current': name === section && 'page'});
    });
    patch(byId('sections'), links);
}

/** @param {Identity} identity */
function login({user, mayWrite, mayOperate}) {
    if (!user)
        return mayOperate ? h('span.hint', 'No login', {title: 'Anybody who can reach this node may change it'})
                          : actionButton('Log in', {action: 'logIn'});
    const limit = !mayOperate && (mayWrite ? ' (may not drain)' : ' (read only)');
    return [
        h('span.unseen', 'Logged in as '), h('span.name', user, {title: `Logged in as ${user}`}), h('small', limit)
    ];
}

/**
 * @param {Tone} tone
 * @param {string} title
 * @param {string} text
 * @param {Child} [tool]
 */
function banner(tone, title, text, tool) {
    return h(`div.banner.${tone}`, [h('p', [h('strong', title), ' ', text]), tool]);
}

/** @type {(route: Route, cluster: Cluster) => Child} */
function notices({path}, {node, guard}) {
    return [
        !node.ready && banner('busy', 'This node is starting.', 'It waits for its first copy of the registry.'),
        guard.holding && path[0] !== 'cluster' &&
            banner('warn', 'The guard has paused eviction.', guardInWords(guard), releaseButton()),
    ];
}

/** @param {Cluster} cluster */
function footer({node}) {
    return [
        `Muster ${node.version}`,
        `Node ${node.name} (${node.id})`,
        `Running for ${duration(Math.max(1000, now() - node.started))}`,
        node.environment && `Environment: ${node.environment}`,
        node.datacenter && `Data centre: ${node.datacenter}`,
    ].map(text => text && h('span', text));
}

/** @type {(route: Route, summary: Summary, title: string) => void} */
export function showLive(route, {cluster, identity, apps}, title) {
    const troubled = apps.filter(isTroubled).length;
    lastContact = Date.now();
    lastTitle = `${title} · Muster`;
    document.title = troubled > 0 ? `(${troubled}) ${lastTitle}` : lastTitle;
    document.body.classList.remove('stale');
    showSections(route, cluster);
    patch(byId('connection'), badge('Live', 'good'));
    patch(byId('login'), login(identity));
    patch(byId('lost'), []);
    patch(byId('notices'), notices(route, cluster));
    patch(byId('node'), footer(cluster));
}

/** @type {(state: string, tone: Tone, title: string, text: string, tool?: Child) => void} */
function showStale(state, tone, title, text, tool = null) {
    const shown = lastContact ? ` What you see is from ${dateAndTime(lastContact)}.` : '';
    document.title = `${state} · ${lastTitle}`;
    document.body.classList.add('stale');
    patch(byId('connection'), badge(state, tone));
    patch(byId('lost'), banner(tone, title, text + shown, tool));
}

/** @param {unknown} error */
export function showLost(error) {
    showStale('Offline', 'bad', 'No connection to the node.', `${messageOf(error)} Trying again…`);
}

export function showLoggedOut() {
    patch(byId('login'), []);
    showStale('Logged out', 'warn', 'Log in again.',
        'The node no longer accepts this login; its password may have changed.',
        actionButton('Log in', {action: 'reload'}));
}
