// One instance. After it has left, its history says why.
import {actionButtons} from './actions.js';
import {get, instancePath, isMissing} from './api.js';
import {h} from './dom.js';
import {historyCard} from './history.js';
import {badge, blank, card, columns, facts, heading, heartbeat, link, moment, statusBadge} from './parts.js';
import {href} from './routes.js';
import {duration} from './words.js';

/** @param {FullInstance} instance */
function statusReason({statusRule, override}) {
    if (statusRule === 'group')
        return 'Its auto-scaling group is disabled, which takes it out of service.';
    if (statusRule === 'rule')
        return 'A rule takes it out of service. “musterctl rule list” shows which.';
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
function statusCard(instance) {
    /** @type {[string, Child][]} */
    const steps = [
        ['It reports', statusBadge(instance.reportedStatus)],
        ['Override', instance.override ? statusBadge(instance.override) : h('span.hint', 'None')],
        ['Clients see', statusBadge(instance.status)],
    ];
    return card('Status', h('div.body', [h('div.steps', facts(steps)), h('p.hint', statusReason(instance))]));
}

/** @param {FullInstance} instance */
function leaseCard(instance) {
    const {ageMs, durationMs} = instance.lease;
    const left = ageMs < durationMs ? `ends in ${duration(durationMs - ageMs)} without a heartbeat` : 'has run out';
    return card('Lease', facts([
        ['Last heartbeat', heartbeat(instance)],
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
function metadataCard({metadata}) {
    const pairs = Object.entries(metadata).sort(([a], [b]) => a.localeCompare(b));
    const alike = (/** @type {string} */ name, /** @type {string} */ value) =>
        value ? link(value, href(['instances'], {[`metadata.${name}`]: value})) : h('span.hint', 'empty');
    if (pairs.length === 0)
        return card('Metadata', blank('It has no metadata.'));
    const list = facts(pairs.map(([name, value]) => [name, alike(name, value)]));
    return card('Metadata', list, h('span.hint', 'choose a value to find others'));
}

/** @type {(app: string, id: string) => Promise<FullInstance|null>} */
function loadInstance(app, id) {
    return get(`instances/${instancePath(app, id)}`).catch(error => isMissing(error) ? null : Promise.reject(error));
}

/** @type {(route: Route) => Promise<View>} */
export async function instanceView({path}) {
    const app = path[1].toUpperCase(), id = path.slice(2).join('/');
    const [instance, changes] = await Promise.all([loadInstance(app, id), historyCard('History', {app, id})]);
    const above = [link('Overview', href([])), link(app, href(['apps', app]))];
    if (!instance)
        return {title: id, content: [heading(id, {above, beside: badge('Not registered', 'bad')}), changes]};
    const head = heading(id, {above, beside: statusBadge(instance.status), tools: actionButtons(instance, true)});
    const cards = [
        h('div.pair', [statusCard(instance), leaseCard(instance)]),
        h('div.pair', [addressCard(instance), metadataCard(instance)]),
        linksCard(instance),
    ];
    return {title: id, content: [head, columns(cards, changes)]};
}
