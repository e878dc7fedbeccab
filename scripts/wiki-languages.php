<?php
// Lists what each language changes about links, by asking an installed MediaWiki:
//   MW_INSTALL_PATH=DIR php scripts/wiki-languages.php > beam_ssj/revisions/links/languages.jsonl

require getenv('MW_INSTALL_PATH') . '/maintenance/Maintenance.php';

class WikiLanguages extends Maintenance {
    public function execute() {
        $services = MediaWiki\MediaWikiServices::getInstance();
        $cache = $services->getLocalisationCache();
        $codes = array_keys($services->getLanguageNameUtils()->getLanguageNames('en', 'mwfile'));
        foreach ($codes as $code) {
            $own = self::rules($cache, $code);
            $fallbacks = $services->getLanguageFallback()->getAll($code);
            foreach ($fallbacks as $each) {
                // Two languages that fall back on each other must both keep what they share.
                if (in_array($code, $services->getLanguageFallback()->getAll($each))) continue;
                $other = self::rules($cache, $each);
                $own['namespaces'] = array_diff_assoc($own['namespaces'], $other['namespaces']);
                $own['options'] = array_diff($own['options'], $other['options']);
            }
            $own['options'] = array_values($own['options']);
            if ($own['trail'] === '[a-z]+') unset($own['trail']);
            if ($own['prefix'] === '') unset($own['prefix']);
            $own += ['fallbacks' => $fallbacks];
            $own = array_filter($own, fn ($value) => $value !== []);
            echo json_encode([$code, $own], JSON_UNESCAPED_UNICODE | JSON_UNESCAPED_SLASHES), "\n";
        }
    }

    private static function rules($cache, $code) {
        $item = fn ($key) => $cache->getItem($code, $key);
        $namespaces = $item('namespaceAliases') ?: [];
        foreach ($item('namespaceGenderAliases') ?: [] as $number => $forms) {
            $namespaces += array_fill_keys($forms, $number);
        }
        if ($code === 'en') $namespaces += array_flip(NamespaceInfo::CANONICAL_NAMES);
        $options = [];
        foreach ($item('magicWords') as $name => $spellings) {
            if (!str_starts_with($name, 'img_')) continue;
            // "$1" stands for any value, and "$2" for a number.
            $is_number = in_array($name, ['img_width', 'img_upright', 'img_page']);
            foreach (array_slice($spellings, 1) as $each) {
                $options[] = $is_number ? str_replace('$1', '$2', $each) : $each;
            }
        }
        $for_python = fn ($pattern) => preg_replace_callback(
            '/\\\\x\{(\w+)\}/', fn ($found) => sprintf('\U%08x', hexdec($found[1])), $pattern);
        return [
            'trail' => $for_python(preg_replace('~^/\^\((.*)\)\(\.\*\)\$/\w*$~s', '$1', $item('linkTrail'))),
            'prefix' => $item('linkPrefixExtension') ? $for_python($item('linkPrefixCharset')) : '',
            'namespaces' => array_filter($namespaces, 'is_int'),
            'options' => array_unique($options),
        ];
    }
}

$maintClass = WikiLanguages::class;
require RUN_MAINTENANCE_IF_MAIN;
