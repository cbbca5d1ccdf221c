// What surrounds every view: the sections, the state of the connection, notices and the footer.
import {releaseButton} from './actions.js';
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
export function showSections({path: [section = 'apps']}, cluster) {
    const unwell = cluster && (cluster.guard.holding || cluster.peers.some(peer => peer.state === 'down'));
    const flag = unwell && h('span.flag', [], {role: 'img', 'aria-label': 'needs attention'});
    /** @type {[string, Child][]} */
    const sections =
        [['apps', 'Overview'], ['instances', 'Instances'], ['history', 'History'], ['cluster', ['Cluster', flag]]];
    const links = sections.map(([name, label]) => {
        return h('a', label, {'href': href(name === 'apps' ? [] : [name]), 'aria-current': name === section && 'page'});
    });
    patch(byId('sections'), links);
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
        `Node ${node.id}`,
        `Running for ${duration(Math.max(1000, now() - node.started))}`,
        node.environment && `Environment: ${node.environment}`,
        node.datacenter && `Data centre: ${node.datacenter}`,
    ].map(text => text && h('span', text));
}

/** @type {(route: Route, summary: Summary, title: string) => void} */
export function showLive(route, {cluster, apps}, title) {
    const troubled = apps.filter(isTroubled).length;
    lastContact = Date.now();
    lastTitle = `${title} · Muster`;
    document.title = troubled > 0 ? `(${troubled}) ${lastTitle}` : lastTitle;
    document.body.classList.remove('stale');
    showSections(route, cluster);
    patch(byId('connection'), badge('Live', 'good'));
    patch(byId('lost'), []);
    patch(byId('notices'), notices(route, cluster));
    patch(byId('node'), footer(cluster));
}

/** @param {unknown} error */
export function showLost(error) {
    const shown = lastContact ? `What you see is from ${dateAndTime(lastContact)}. ` : '';
    document.title = `Offline · ${lastTitle}`;
    document.body.classList.add('stale');
    patch(byId('connection'), badge('Offline', 'bad'));
    patch(byId('lost'), banner('bad', 'No connection to the node.', `${messageOf(error)} ${shown}Trying again…`));
}
