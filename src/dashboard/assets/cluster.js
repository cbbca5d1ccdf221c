// The node and its peers: charts, the guard, replication and timed tasks.
import {releaseButton} from './actions.js';
import {get, now} from './api.js';
import {activityCharts} from './charts.js';
import {h} from './dom.js';
import {badge, blank, card, heading, moment, table} from './parts.js';
import {duration, number, plural, time} from './words.js';

const KINDS = {
    muster: 'Muster',
    eureka: 'Eureka',
    unknown: 'Not known yet'
};

/** @param {Guard} guard */
export function guardInWords({holding, late, leases, until}) {
    // Leases that were restored from disk count only from their first heartbeat.
    const count = late === 0 ? 'No heartbeat is late.'
                             : `${number(late)} of ${plural(leases, 'lease')} ${late === 1 ? 'is' : 'are'} late.`;
    if (!holding)
        return `${count} Unless it is switched off, the guard pauses eviction when many fall late together, so that a ` +
            'network fault does not empty the registry.';
    return `${count} So many at once suggests a network fault, so nothing is evicted and clients may be sent to dead ` +
        `instances. The hold ends when heartbeats return, or in ${duration(Math.max(1000, (until || 0) - now()))}.`;
}

/** @param {Guard} guard */
function guardCard(guard) {
    const body = h('div.body.line', [h('p', guardInWords(guard)), guard.holding && releaseButton()]);
    return card('Guard', body, guard.holding ? badge('Holding', 'warn') : badge('Not holding', 'good'));
}

/** @param {Peer} peer */
function peerError({state, lastError}) {
    return lastError && (state === 'up' ? `${lastError} (since recovered)` : h('span.tinted.bad', lastError));
}

/** @param {Peer} peer */
function peerState({state, downSince}) {
    if (state === 'up')
        return badge('Up', 'good');
    return downSince ? badge(`Down since ${time(downSince)}`, 'bad') : badge('Not reached yet', 'quiet');
}

/** @param {Peer[]} peers */
function peersCard(peers) {
    if (peers.length === 0)
        return card('Peers', blank('This node stands alone. Name its peers in eureka.client.service-url.defaultZone.'));
    return card('Peers', table(peers, peer => peer.url, [
        ['Peer', 'lead', peer => h('span.name', peer.url)],
        ['State', 'plain', peerState],
        ['Kind', 'text', peer => KINDS[peer.kind]],
        ['Lag', 'figure', peer => duration(peer.lagMs)],
        ['Queued', 'figure', peer => number(peer.queued)],
        ['Last success', 'figure', peer => peer.lastSuccess ? moment(peer.lastSuccess) : 'never'],
        ['Last error', 'error', peerError],
    ]));
}

/** @param {number} count */
function mishaps(count) {
    return h(count > 0 ? 'strong.tinted.bad' : 'span.hint', number(count));
}

/** @param {Task} task */
function rhythm({intervalMs, delayMs}) {
    return [duration(intervalMs), delayMs > intervalMs && [' ', badge(`Backed off to ${duration(delayMs)}`, 'warn')]];
}

/** @param {Task[]} tasks */
function tasksCard(tasks) {
    return card('Timed tasks', table(tasks, task => task.name, [
        ['Task', 'lead', task => h('span.name', task.name)],
        ['Every', 'figure', rhythm],
        ['Successes', 'figure', task => number(task.successes)],
        ['Time-outs', 'figure', task => mishaps(task.timeouts)],
        ['Rejections', 'figure', task => mishaps(task.rejections)],
        ['Failures', 'figure', task => mishaps(task.failures)],
        ['Last error', 'error', task => task.lastError],
    ]));
}

/** @type {(route: Route, summary: Summary) => Promise<View>} */
export async function clusterView(_route, {cluster: {node, guard, peers}}) {
    const [{tasks}, charts] = await Promise.all([get('tasks'), node.ready && activityCharts()]);
    const cards = h('div.stack', [charts, guardCard(guard), peersCard(peers), tasksCard(tasks)]);
    return {title: 'Cluster', content: [heading('Cluster', {}), cards]};
}
