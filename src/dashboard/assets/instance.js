// One instance. After it has left, its history says why.
import {actionButtons} from './actions.js';
import {instancePath, loadInstance} from './api.js';
import {checkCard} from './checks.js';
import {h} from './dom.js';
import {historyCard, lastStateCard} from './history.js';
import {appLink, badge, blank, card, columns, facts, heading, heartbeat, link, moment, statusBadge} from './parts.js';
import {drainCard} from './reach.js';
import {href} from './routes.js';
import {ignoredBy} from './rules.js';
import {getRecent} from './summary.js';
import {age, duration, ruleInBrief} from './words.js';

// A registration starts the lease too. On another node the two times differ a little.
const SAME_MOMENT_MS = 250;

/** @param {FullInstance} instance */
function statusReason({statusRule, override, rules}) {
    if (statusRule === 'group')
        return `Its auto-scaling ${
            ruleInBrief(rules.find(name => name.includes(':')) || 'asg:')} is disabled, which takes it out of service.`;
    if (statusRule === 'rule')
        return 'A rule takes it out of service.';
    if (statusRule === 'check')
        return 'It reports that it is up, but fails its health check.';
    if (statusRule === 'override')
        return 'The override counts until the instance is restored.';
    if (statusRule !== 'reported')
        return `Its status is decided by: ${statusRule}.`;
    return override ? 'The instance reported this after the override was set, so its report counts for now.'
                    : 'With no override, clients see what the instance reports.';
}

/** @param {FullInstance} instance */
function statusSince({statusSince, statusBy}) {
    return [
        moment(statusSince), statusBy?.author && `, by ${statusBy.author}`, statusBy?.reason && `: ${statusBy.reason}`
    ];
}

/** @param {FullInstance} instance */
function statusCard(instance) {
    /** @type {[string, Child][]} */
    const steps = [
        ['It reports', statusBadge(instance.reportedStatus)],
        ['Override', instance.override ? statusBadge(instance.override) : h('span.hint', 'None')],
        ['Clients see', statusBadge(instance.status)],
    ];
    const rules = [...instance.rules].sort().map(name => h('div', link(ruleInBrief(name), href(['rules', name]))));
    return card('Status', [
        h('div.body', [h('div.steps', facts(steps)), h('p.hint', statusReason(instance))]),
        facts([['Changed', statusSince(instance)], ['Follows', rules.length > 0 && rules]]),
    ]);
}

/** @type {(instance: FullInstance, cluster: Cluster) => Child} */
function lastHeartbeat(instance, {peers}) {
    const {lease, registered} = instance;
    const copied = peers.some(peer => peer.kind === 'eureka') ? ', or copied from a Eureka peer,' : '';
    if (lease.restored)
        return `None since it was restored from disk${copied} ${age(lease.ageMs)}`;
    if (instance.lastHeartbeat - registered < SAME_MOMENT_MS)
        return ['None since it registered ', lease.late && badge('Late', 'warn')];
    return heartbeat(instance);
}

/** @type {(instance: FullInstance, cluster: Cluster) => Element} */
function leaseCard(instance, cluster) {
    const {ageMs, durationMs} = instance.lease;
    const left = ageMs < durationMs ? `ends in ${duration(durationMs - ageMs)} without a heartbeat` : 'has run out';
    return card('Lease', facts([
        ['Last heartbeat', lastHeartbeat(instance, cluster)],
        ['Length', [duration(durationMs), h('span.hint', `, ${left}`)]],
        ['Registered', moment(instance.registered)],
    ]));
}

/**
 * Only web addresses become links: the text is the client's, and could be a `javascript:` URL.
 * @param {string|null} url
 */
function webLink(url) {
    return url && /^https?:\/\//i.test(url) ? h('a.away', url, {href: url, target: '_blank', rel: 'noreferrer'}) : url;
}

/** @param {FullInstance} instance */
function addressCard({host, ip, port, securePort, zone, vip, secureVip}) {
    return card('Addresses', facts([
        ['Host', host],
        ['IP address', ip],
        ['Port', port?.toString()],
        ['Secure port', securePort?.toString()],
        ['Zone', zone && link(zone, href(['instances'], {zone}))],
        ['VIP', vip],
        ['Secure VIP', secureVip],
    ]));
}

/** @param {FullInstance} instance */
function linksCard({links}) {
    return Object.values(links).some(Boolean) && card('Links', facts([
        ['Home page', webLink(links.home)],
        ['Status page', webLink(links.status)],
        ['Health check', webLink(links.health)],
        ['Secure health check', webLink(links.secureHealth)],
    ]));
}

/** @param {FullInstance} instance */
function metadataCard({metadata, ownMetadata = metadata}) {
    const pairs = Object.entries(metadata).sort(([a], [b]) => a.localeCompare(b));
    const alike = (/** @type {string} */ name, /** @type {string} */ value) =>
        value ? link(value, href(['instances'], {[`metadata.${name}`]: value})) : h('span.hint', 'empty');
    if (pairs.length === 0)
        return card('Metadata', blank('It has no metadata.'));
    const source = (/** @type {string} */ name) =>
        ownMetadata[name] !== metadata[name] && h('span.hint', ' set by a rule');
    const list = facts(pairs.map(([name, value]) => [name, [alike(name, value), source(name)]]));
    return card('Metadata', list, h('span.hint', 'choose a value to find others'));
}

/** @type {(instance: FullInstance) => Promise<Child>} */
async function progress({app, id, status, statusRule, statusSince}) {
    if (status !== 'OUT_OF_SERVICE')
        return null;
    const obstacle = statusRule === 'rule' && ignoredBy(await getRecent('rules'));
    return drainCard(`instances/${instancePath(app, id)}`, statusSince, obstacle);
}

/** @type {(route: Route, summary: Summary) => Promise<View>} */
export async function instanceView({path}, {cluster}) {
    const app = path[1].toUpperCase(), id = path.slice(2).join('/');
    const [instance, changes] = await Promise.all([loadInstance(app, id), historyCard('History', {app, id})]);
    const above = [link('Overview', href([])), appLink(app)];
    if (!instance) {
        const last = await lastStateCard({app, id});
        const head = heading(id, {above, beside: badge('Not registered', 'bad')});
        return {title: id, content: [head, last ? columns(last, changes) : changes]};
    }
    const head = heading(id, {above, beside: statusBadge(instance.status), tools: actionButtons(instance, true)});
    const cards = [
        await progress(instance),
        instance.check && checkCard(instance.check),
        h('div.pair', [statusCard(instance), leaseCard(instance, cluster)]),
        h('div.pair', [addressCard(instance), metadataCard(instance)]),
        linksCard(instance),
    ];
    return {title: id, content: [head, columns(cards, changes)]};
}
